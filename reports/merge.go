package reports

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/redeliver/redeliver/models"
	"github.com/redeliver/redeliver/reports/internal/story"
	"github.com/redeliver/redeliver/reports/internal/words"
)

// Cause names what a violation has in common with others that the same fix would
// cure: the mistake, if that could be diagnosed, or else the steps that were struck.
func Cause(v models.Violation) (name string, diagnosed bool) { return story.Cause(v) }

// Merge joins the results that Write saved in dirs: shards of a soak, or separate
// runs on one consumer. It keeps the smallest violation of each cause. The whole
// is a pass only if every part is and no shard is missing.
func Merge(dirs ...string) (models.Result, error) {
	if len(dirs) == 0 {
		return models.Result{}, errors.New("there are no reports to merge")
	}
	parts := make([]part, len(dirs))
	for i, dir := range dirs {
		r, err := Read(dir)
		if err != nil {
			return models.Result{}, err
		}
		parts[i] = part{r, dir}
		if err := parts[i].check(parts[:i]); err != nil {
			return models.Result{}, err
		}
	}
	whole := models.Result{Format: models.Format, Name: parts[0].Name, Seed: parts[0].Seed, Depth: parts[0].Depth, Soak: &models.Soak{Finished: true}}
	for _, p := range parts {
		p.addTo(&whole)
	}
	soak := whole.Soak
	if missing := missingShards(parts); len(missing) > 0 {
		// Shards share out depth 2.
		soak.Doubts, soak.Finished, whole.Depth = append(missing, soak.Doubts...), false, min(whole.Depth, 1)
	}
	switch {
	case len(whole.Violations) > 0:
		whole.Verdict = models.Fail
	case len(soak.Doubts) > 0:
		whole.Verdict, whole.Cause = models.Inconclusive, soak.Doubts[0]
	default:
		whole.Verdict = models.Pass
	}
	if soak.Readings = sumReadings(parts); soak.Of == 0 { // none was a soak
		whole.Notes, whole.Soak = union(whole.Notes, slices.DeleteFunc(soak.Doubts, func(d string) bool { return d == whole.Cause })), nil
	}
	return whole, nil
}

// A part is one of the results that are merged.
type part struct {
	models.Result
	dir string
}

// splitWith reports whether two parts are shards of one soak.
func (p part) splitWith(q part) bool {
	return p.Soak != nil && q.Soak != nil && p.Seed == q.Seed && p.Soak.Of == q.Soak.Of
}

func (p part) check(earlier []part) error {
	if p.Soak == nil {
		return nil
	}
	if len(p.Soak.Causes) != len(p.Violations) || p.Soak.Of < 1 || p.Soak.Of > models.MaxShards {
		return fmt.Errorf("%s: the soak in %s has been altered: its causes or its shards do not add up", p.dir, jsonFile)
	}
	for _, q := range earlier {
		if q.Soak != nil && q.Soak.Subject != p.Soak.Subject {
			return fmt.Errorf("%s and %s are soaks of different schemas, events or rules", q.dir, p.dir)
		}
		for _, shard := range p.Soak.Shards {
			if p.splitWith(q) && slices.Contains(q.Soak.Shards, shard) {
				return fmt.Errorf("%s and %s both hold shard %d of %d with seed %d, which would count twice", q.dir, p.dir, shard, p.Soak.Of, p.Seed)
			}
		}
	}
	return nil
}

func (p part) addTo(whole *models.Result) {
	whole.Trials, whole.Acks, whole.Samples = whole.Trials+p.Trials, whole.Acks+p.Acks, whole.Samples+p.Samples
	whole.Seconds, whole.Depth, whole.Postgres = max(whole.Seconds, p.Seconds), min(whole.Depth, p.Depth), cmp.Or(whole.Postgres, p.Postgres)
	whole.Coverage = models.SumCoverage(whole.Coverage, p.Coverage)
	whole.Masked, whole.NotObserved, whole.Notes = union(whole.Masked, p.Masked), union(whole.NotObserved, p.NotObserved), union(whole.Notes, p.Notes)
	for i, v := range p.Violations {
		if p.Soak != nil {
			whole.Count(p.Soak.Causes[i], v)
		} else {
			name, _ := Cause(v)
			whole.Count(models.Cause{Name: name, Trials: 1, Seconds: p.Seconds}, v)
		}
	}
	sum, s := whole.Soak, cmp.Or(p.Soak, &models.Soak{Finished: true})
	doubts := s.Doubts
	if p.Verdict != models.Pass && len(p.Violations) == 0 {
		doubts = union([]string{cmp.Or(p.Cause, "it gave no verdict")}, doubts)
	} else if !s.Finished {
		doubts = append(doubts, "it was not finished")
	}
	for _, doubt := range doubts {
		sum.Doubts = append(sum.Doubts, p.dir+": "+doubt)
	}
	if sum.Of == 0 {
		sum.Subject, sum.Of = s.Subject, s.Of
	}
	if sum.Of == s.Of {
		sum.Shards = slices.Sorted(slices.Values(union(sum.Shards, s.Shards)))
	}
	sum.Finished, sum.Resumes, sum.Behaviours = sum.Finished && s.Finished, sum.Resumes+s.Resumes, max(sum.Behaviours, s.Behaviours)
	sum.Streams, sum.Events, sum.Restarts = sum.Streams+s.Streams, sum.Events+s.Events, sum.Restarts+s.Restarts
	if s.Longest > sum.Longest {
		sum.Longest, sum.Keys = s.Longest, s.Keys
	}
}

func union[T comparable](list, more []T) []T {
	for _, item := range more {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

// missingShards says, for each soak that was split, which of its shards are not among the parts.
func missingShards(parts []part) (doubts []string) {
	for i, p := range parts {
		if p.Soak == nil || slices.ContainsFunc(parts[:i], p.splitWith) {
			continue
		}
		var missing []string
		for shard := 1; shard <= p.Soak.Of; shard++ {
			if !slices.ContainsFunc(parts, func(q part) bool { return p.splitWith(q) && slices.Contains(q.Soak.Shards, shard) }) {
				missing = append(missing, strconv.Itoa(shard))
			}
		}
		if len(missing) > 0 {
			doubts = append(doubts, fmt.Sprintf("missing from the soak with seed %d: shard %s of %d", p.Seed, words.List(missing), p.Soak.Of))
		}
	}
	return doubts
}

// sumReadings lays the parts side by side from their starts. Trials add up; of the other figures it takes the largest.
func sumReadings(parts []part) (sum []models.Reading) {
	var all [][]models.Reading
	for _, p := range parts {
		if p.Soak != nil && len(p.Soak.Readings) > 0 {
			all = append(all, p.Soak.Readings)
		}
	}
	if len(all) == 0 {
		return nil
	}
	for _, tick := range slices.MaxFunc(all, func(a, b []models.Reading) int { return cmp.Compare(a[len(a)-1].Seconds, b[len(b)-1].Seconds) }) {
		total := models.Reading{Seconds: tick.Seconds}
		for _, readings := range all {
			i, _ := slices.BinarySearchFunc(readings, tick.Seconds, func(r models.Reading, at float64) int { return cmp.Compare(r.Seconds, at) })
			r := readings[min(i, len(readings)-1)]
			total.Trials, total.Behaviours = total.Trials+r.Trials, max(total.Behaviours, r.Behaviours)
			total.Memory, total.Heap, total.Database = max(total.Memory, r.Memory), max(total.Heap, r.Heap), max(total.Database, r.Database)
			total.Goroutines, total.Files = max(total.Goroutines, r.Goroutines), max(total.Files, r.Files)
		}
		sum = append(sum, total)
	}
	return sum
}
