package kafka

import (
	"bufio"
	"errors"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/redeliver/redeliver/targets/internal/broker"
)

// maxWaitMillis bounds a long poll.
const maxWaitMillis = 100

// tap returns the address at which the consumer reaches one broker.
func (n *namespace) tap(host string, port int32) (_ *net.TCPAddr, err error) {
	address := net.JoinHostPort(host, strconv.Itoa(int(port)))
	if n.taps[address] == nil {
		n.taps[address], err = broker.Tap(n.ctx, broker.TCP(address), n.relay)
	}
	return n.taps[address], err
}

// relay passes one request at a time, which is how a broker serves a connection.
func (n *namespace) relay(consumer, cluster net.Conn) {
	requests, responses := bufio.NewReader(consumer), bufio.NewReader(cluster)
	exchange := func() error {
		header, request, err := readRequest(requests)
		if err != nil {
			return err
		}
		if produce, ok := request.(*kmsg.ProduceRequest); ok {
			return n.produced(consumer, header, produce)
		}
		if err := n.up(request); err != nil {
			return err
		}
		rename(request, func(name string) string { return n.prefix + name })
		if err := writeFrame(cluster, header, request); err != nil {
			return err
		}
		header, response, err := readResponse(responses, request)
		if err != nil {
			return err
		}
		if metadata, ok := response.(*kmsg.MetadataResponse); ok {
			metadata.Topics = slices.DeleteFunc(metadata.Topics, func(t kmsg.MetadataResponseTopic) bool {
				return t.Topic == nil || !strings.HasPrefix(*t.Topic, n.prefix)
			})
		}
		unprefix := func(name string) string { return strings.TrimPrefix(name, n.prefix) }
		rename(request, unprefix)
		rename(response, unprefix)
		if err := n.down(request, response); err != nil {
			return err
		}
		return writeFrame(consumer, header, response)
	}
	for exchange() == nil {
	}
}

// up sees a request before the broker does.
func (n *namespace) up(request kmsg.Request) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	var errs []error
	switch r := request.(type) {
	case *kmsg.MetadataRequest:
		for _, t := range r.Topics {
			if t.Topic != nil {
				errs = append(errs, n.create(*t.Topic))
			}
		}
	case *kmsg.CreateTopicsRequest:
		// The consumer is told that it exists, as on any start but the first.
		for _, t := range r.Topics {
			errs = append(errs, n.create(t.Topic))
		}
	case *kmsg.JoinGroupRequest:
		n.groups[r.Group] = true
	case *kmsg.FetchRequest:
		// Outside a session, every fetch states all of its offsets.
		r.SessionID, r.SessionEpoch, r.ForgottenTopics = 0, -1, nil
		// A client that is starting asks for some partitions, and for the rest once that returns.
		n.waitMillis = min(n.waitMillis+5, maxWaitMillis)
		r.MinBytes, r.MaxWaitMillis = 1, min(r.MaxWaitMillis, n.waitMillis)
		for _, t := range r.Topics {
			n.read[t.Topic] = true
			for i, p := range t.Partitions {
				t.Partitions[i].FetchOffset = n.log(place{t.Topic, p.Partition}).fetch(p.FetchOffset)
			}
		}
		if len(r.Topics) > 0 {
			n.subscribed()
		}
	}
	return errors.Join(errs...)
}

// down sees a response before the consumer does.
func (n *namespace) down(request kmsg.Request, response kmsg.Response) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	var errs []error
	redirect := func(host *string, port *int32) {
		if *port <= 0 {
			return
		}
		addr, err := n.tap(*host, *port)
		if errs = append(errs, err); err == nil {
			*host, *port = addr.IP.String(), int32(addr.Port) //nolint:gosec // a port
		}
	}
	switch r := response.(type) {
	case *kmsg.ApiVersionsResponse:
		for i, k := range r.ApiKeys {
			r.ApiKeys[i].MaxVersion = min(k.MaxVersion, newest(k.ApiKey))
		}
		r.ApiKeys = slices.DeleteFunc(r.ApiKeys, func(k kmsg.ApiVersionsResponseApiKey) bool { return k.MaxVersion < k.MinVersion })
	case *kmsg.MetadataResponse:
		for i := range r.Brokers {
			redirect(&r.Brokers[i].Host, &r.Brokers[i].Port)
		}
	case *kmsg.FindCoordinatorResponse:
		redirect(&r.Host, &r.Port)
		for i := range r.Coordinators {
			redirect(&r.Coordinators[i].Host, &r.Coordinators[i].Port)
		}
	case *kmsg.ListOffsetsResponse:
		n.listed(request.(*kmsg.ListOffsetsRequest), r)
	case *kmsg.FetchResponse:
		n.fetched(r)
	case *kmsg.OffsetCommitResponse:
		n.committed(request.(*kmsg.OffsetCommitRequest), r)
	}
	return errors.Join(errs...)
}

// produced accepts the consumer's own records and drops them.
func (n *namespace) produced(consumer net.Conn, header []byte, request *kmsg.ProduceRequest) error {
	response := request.ResponseKind().(*kmsg.ProduceResponse)
	n.mu.Lock()
	for _, t := range request.Topics {
		if n.read[t.Topic] || slices.Contains(n.RetryTopics, t.Topic) {
			for _, l := range n.logs {
				l.setAside("the consumer wrote to " + t.Topic)
			}
		}
		topic := kmsg.ProduceResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			partition := kmsg.NewProduceResponseTopicPartition()
			partition.Partition = p.Partition
			topic.Partitions = append(topic.Partitions, partition)
		}
		response.Topics = append(response.Topics, topic)
	}
	n.mu.Unlock()
	if request.Acks == 0 {
		return nil
	}
	return writeFrame(consumer, responseHeader(header, response), response)
}

// listed puts the latest offset before the first unread record, so that a
// consumer that starts there does not miss one that was quicker.
func (n *namespace) listed(request *kmsg.ListOffsetsRequest, response *kmsg.ListOffsetsResponse) {
	const latest = -1
	offsets := map[place]int64{}
	for _, t := range request.Topics {
		for _, p := range t.Partitions {
			if at := (place{t.Topic, p.Partition}); p.Timestamp == latest {
				offsets[at] = n.log(at).after(n.log(at).handed)
			}
		}
	}
	for _, t := range response.Topics {
		for i, p := range t.Partitions {
			at := offsets[place{t.Topic, p.Partition}]
			t.Partitions[i].Offset, t.Partitions[i].OldStyleOffsets = at, []int64{at}
		}
	}
}

func (n *namespace) fetched(r *kmsg.FetchResponse) {
	r.Brokers = nil
	for _, t := range r.Topics {
		for i := range t.Partitions {
			p := &t.Partitions[i]
			if l := n.log(place{t.Topic, p.Partition}); p.ErrorCode == 0 {
				l.show(p.RecordBatches)
				p.HighWatermark = max(l.after(int(p.HighWatermark)), l.position)
				p.LastStableOffset = p.HighWatermark
			}
		}
	}
}

// committed acks what the broker accepted.
func (n *namespace) committed(request *kmsg.OffsetCommitRequest, response *kmsg.OffsetCommitResponse) {
	accepted := map[place]bool{}
	for _, t := range response.Topics {
		for _, p := range t.Partitions {
			accepted[place{t.Topic, p.Partition}] = p.ErrorCode == 0
		}
	}
	for _, t := range request.Topics {
		for _, p := range t.Partitions {
			if at := (place{t.Topic, p.Partition}); accepted[at] {
				n.log(at).commit(p.Offset)
			}
		}
	}
}
