package kafka

import (
	"encoding/binary"
	"slices"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/targets/internal/broker"
)

// A place is a partition of a topic.
type place struct {
	topic     string
	partition int32
}

// offset is the one that every instance sees for m, on every delivery.
func offset(m models.Message) int64 { return int64(m.Seq) }

// A log maps a partition's real offsets, which count what one instance was sent,
// to the offsets that the consumer is shown. Those have gaps, as after compaction.
type log struct {
	shown    []int64 // by real offset
	position int64   // where the consumer last fetched from
	handed   int     // how many records it has been given
	open     []*broker.Delivery
}

// end is the offset after the last record.
func (l *log) end() int64 { return l.after(len(l.shown)) }

// after is the offset that follows the first count records.
func (l *log) after(count int) int64 {
	if count = min(count, len(l.shown)); count <= 0 {
		return 0
	}
	return l.shown[count-1] + 1
}

// append reports whether d needs a record of its own.
func (l *log) append(d *broker.Delivery) bool {
	at := offset(d.Message)
	fresh := at >= max(l.end(), l.position) // one that it has sought past must not end its waiting fetch
	if fresh {
		l.shown = append(l.shown, at)
	}
	l.open = append(l.open, d)
	l.skip()
	return fresh
}

// fetch notes where the consumer reads from, and returns the real offset.
func (l *log) fetch(position int64) int64 {
	l.position = position
	l.skip()
	index, _ := slices.BinarySearch(l.shown, position)
	return int64(index)
}

// skip acks the records that the consumer has stepped over unread, as one does
// that keeps its offsets in the database and seeks to them.
func (l *log) skip() {
	l.ack(func(at int64) bool {
		index, _ := slices.BinarySearch(l.shown, at)
		return at < l.position && index >= l.handed
	})
}

// commit acks every record before next.
func (l *log) commit(next int64) { l.ack(func(at int64) bool { return at < next }) }

func (l *log) ack(covered func(offset int64) bool) {
	var acked []*broker.Delivery
	l.open = slices.DeleteFunc(l.open, func(d *broker.Delivery) bool {
		if covered(offset(d.Message)) {
			acked = append(acked, d)
			return true
		}
		return false
	})
	broker.Ack(acked...)
}

// setAside answers for the records that the consumer has been given and has not committed.
func (l *log) setAside(detail string) {
	for _, d := range l.open {
		if offset(d.Message) < l.after(l.handed) {
			d.SetAside(detail)
		}
	}
}

// show rewrites the offsets of fetched record batches in place. A batch starts
// with its offset and its length, neither of which its checksum covers.
func (l *log) show(batches []byte) {
	const head = 8 + 4
	for len(batches) >= head {
		index, size := binary.BigEndian.Uint64(batches), head+int(binary.BigEndian.Uint32(batches[8:]))
		if size > len(batches) || index >= uint64(len(l.shown)) {
			return
		}
		binary.BigEndian.PutUint64(batches, uint64(l.shown[index])) //nolint:gosec // never negative
		l.handed = max(l.handed, int(index)+1)                      //nolint:gosec // an index of shown
		batches = batches[size:]
	}
}
