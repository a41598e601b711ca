package kafka

import (
	"encoding/binary"
	"errors"
	"io"
	"reflect"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/redeliver/redeliver/targets/internal/broker"
)

// newest returns the last version of a request that the tap lets through, or -1.
// These are what a group consumer and a plain producer need, in the versions that
// name a topic and do not give only its id. No request that deletes or alters passes.
func newest(key int16) int16 {
	switch kmsg.Key(key) {
	case kmsg.Produce, kmsg.Fetch, kmsg.Metadata:
		return 12
	case kmsg.OffsetCommit, kmsg.OffsetFetch, kmsg.JoinGroup, kmsg.ListOffsets:
		return 9
	case kmsg.SyncGroup, kmsg.LeaveGroup:
		return 5
	case kmsg.ApiVersions, kmsg.FindCoordinator, kmsg.Heartbeat, kmsg.InitProducerID, kmsg.OffsetForLeaderEpoch:
		return 4
	case kmsg.CreateTopics:
		return 7
	default:
		return -1
	}
}

func readFrame(r io.Reader) ([]byte, error) {
	var size uint32
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return nil, err
	} else if size > broker.MaxFrame {
		return nil, errors.New("the frame is too long")
	}
	frame := make([]byte, size)
	_, err := io.ReadFull(r, frame)
	return frame, err
}

// writeFrame writes a header as it came, and a message.
func writeFrame(w io.Writer, header []byte, message interface{ AppendTo([]byte) []byte }) error {
	frame := message.AppendTo(append(make([]byte, 4), header...))
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-4)) //nolint:gosec // near MaxFrame at most
	_, err := w.Write(frame)
	return err
}

func readRequest(r io.Reader) (header []byte, request kmsg.Request, err error) {
	frame, err := readFrame(r)
	if err != nil {
		return nil, nil, err
	}
	in := kbin.Reader{Src: frame}
	key, version, _, _ := in.Int16(), in.Int16(), in.Int32(), in.NullableString()
	// A client opens with its own newest ApiVersions, and steps down when the broker refuses.
	if !in.Ok() || version < 0 || version > newest(key) && key != kmsg.ApiVersions.Int16() {
		return nil, nil, errors.New("the request is not let through")
	}
	request = kmsg.RequestForKey(key)
	request.SetVersion(version)
	if request.IsFlexible() {
		kmsg.SkipTags(&in)
	}
	return frame[:len(frame)-len(in.Src)], request, request.ReadFrom(in.Src)
}

func readResponse(r io.Reader, request kmsg.Request) (header []byte, response kmsg.Response, err error) {
	frame, err := readFrame(r)
	if err != nil {
		return nil, nil, err
	}
	in := kbin.Reader{Src: frame}
	in.Int32()
	response = request.ResponseKind()
	if request.Key() == kmsg.ApiVersions.Int16() {
		// Its header never has tags, and a refusal is written in version 0.
		if peek := in; peek.Int16() != 0 {
			response.SetVersion(0)
		}
	} else if response.IsFlexible() {
		kmsg.SkipTags(&in)
	}
	return frame[:len(frame)-len(in.Src)], response, response.ReadFrom(in.Src)
}

// responseHeader repeats a request's correlation id, with no tags.
func responseHeader(request []byte, response kmsg.Response) []byte {
	header := slices.Clone(request[4:8])
	if response.IsFlexible() {
		header = append(header, 0)
	}
	return header
}

// rename changes every topic, group and transactional id in a message. Package
// kmsg gives such a field the same name in every request and response.
func rename(message any, to func(string) string) {
	var walk func(v reflect.Value, named bool)
	walk = func(v reflect.Value, named bool) {
		switch v.Kind() {
		case reflect.String:
			if named && v.Len() > 0 {
				v.SetString(to(v.String()))
			}
		case reflect.Pointer:
			walk(v.Elem(), named)
		case reflect.Slice:
			for i := 0; i < v.Len() && v.Type().Elem().Kind() != reflect.Uint8; i++ {
				walk(v.Index(i), named)
			}
		case reflect.Struct:
			for field, value := range v.Fields() {
				switch field.Name {
				case "Topic", "Group", "CoordinatorKey", "CoordinatorKeys", "TransactionID", "TransactionalID":
					walk(value, true)
				case "Key":
					walk(value, v.Type() == reflect.TypeFor[kmsg.FindCoordinatorResponseCoordinator]())
				default:
					walk(value, false)
				}
			}
		default:
		}
	}
	walk(reflect.ValueOf(message), false)
}
