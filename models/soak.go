package models

import "slices"

// OfPostgres is the How of a crash at AfterAck that strikes the server and not
// the instance: Postgres is killed, and comes back with what it had made durable.
const OfPostgres = "postgres"

// RestartsPostgres reports whether the plan needs a server that can be crashed.
func (p Plan) RestartsPostgres() bool {
	return slices.ContainsFunc(p.Faults, func(f Fault) bool { return f.How == OfPostgres })
}

// MaxShards is the most parts that a soak can be split into.
const MaxShards = 1024

// A Soak is what a long run adds to its Result.
type Soak struct {
	// Subject is a digest of the schema, the events and the rules. Runs that differ in it cannot be joined.
	Subject string `json:"subject"`
	// Shards lists those of the Of shards that the result covers, counted from 1.
	Shards []int `json:"shards"`
	Of     int   `json:"of"`
	// Finished is set once it has had its whole duration, or has given up.
	Finished bool `json:"finished"`
	Resumes  int  `json:"resumes"`
	// Behaviours counts the distinct outcomes of steps, successions and interleavings
	// that were seen. Of several shards it is the largest count, as they see many of the same.
	Behaviours int `json:"behaviours"`
	// Streams counts the long streams that were judged, Events their events, and
	// Restarts the crashes of Postgres in them. The longest had Keys keys.
	Streams  int `json:"streams"`
	Events   int `json:"events"`
	Longest  int `json:"longest"`
	Keys     int `json:"keys"`
	Restarts int `json:"restarts"`
	// Causes[i] is about Result.Violations[i].
	Causes []Cause `json:"causes,omitempty"`
	// Doubts are the reasons why the run cannot pass, whatever else it finds.
	Doubts []string `json:"doubts,omitempty"`
	// Readings are evenly spaced.
	Readings []Reading `json:"readings"`
}

// A Cause is a group of violations, of which the smallest is reported.
type Cause struct {
	Name string `json:"name"`
	// Trials counts those that were put down to it, the first of them after Seconds.
	Trials  int     `json:"trials"`
	Seconds float64 `json:"seconds"`
}

// A Reading is a soak's progress at one moment, and what the harness then used. What could not be read is 0.
type Reading struct {
	Seconds    float64 `json:"seconds"`
	Trials     int     `json:"trials"`
	Behaviours int     `json:"behaviours"`
	// Memory is resident and Heap is live. They and Database are in bytes.
	Memory     int `json:"memory"`
	Heap       int `json:"heap"`
	Database   int `json:"database"`
	Goroutines int `json:"goroutines"`
	Files      int `json:"files"`
}

// SumCoverage adds up the cells of several runs, in the order in which they first appear.
func SumCoverage(runs ...[]Coverage) (sum []Coverage) {
	place := map[Coverage]int{}
	for _, c := range slices.Concat(runs...) {
		cell := Coverage{Step: c.Step, Fault: c.Fault}
		if _, known := place[cell]; !known {
			place[cell], sum = len(sum), append(sum, cell)
		}
		sum[place[cell]].Trials += c.Trials
		sum[place[cell]].Failed += c.Failed
	}
	return sum
}

// Count puts a violation down to a cause. It reports whether r keeps it as the
// example: the first is kept, and gives way only to a smaller one of its kind.
func (r *Result) Count(cause Cause, example Violation) (kept bool) {
	size := func(v Violation) []int { return []int{v.Events, v.Deliveries, len(v.Faults)} }
	i := slices.IndexFunc(r.Soak.Causes, func(c Cause) bool { return c.Name == cause.Name })
	if i < 0 {
		r.Soak.Causes, r.Violations = append(r.Soak.Causes, cause), append(r.Violations, example)
		return true
	}
	known := &r.Soak.Causes[i]
	known.Trials, known.Seconds = known.Trials+cause.Trials, min(known.Seconds, cause.Seconds)
	if kept = example.Kind == r.Violations[i].Kind && slices.Compare(size(example), size(r.Violations[i])) < 0; kept {
		r.Violations[i] = example
	}
	return kept
}
