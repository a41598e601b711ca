package soak

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/redeliver/redeliver/harness/internal/lab"
	"github.com/redeliver/redeliver/harness/internal/search"
	"github.com/redeliver/redeliver/harness/internal/trial"
	"github.com/redeliver/redeliver/models"
)

func event(id, key, body string) models.Event {
	return models.Event{ID: id, Key: key, Body: json.RawMessage(body)}
}

// paper is a lab that has learnt of a consumer with one statement, and can run nothing.
func paper() *lab.Lab {
	events := []models.Event{event("a", "", `{}`), event("b", "", `{}`), event("c", "", `{}`)}
	return &lab.Lab{Subject: &trial.Subject{}, Events: events, Clean: pretend(models.Clean(events))}
}

func pretend(plan models.Plan) *models.History {
	h, sent := &models.History{Plan: plan}, map[string]int{}
	for _, d := range plan.Deliveries {
		sent[d.Events[0]]++
		actor := models.DeliveryActor(d.Events[0], sent[d.Events[0]])
		h.Steps = append(h.Steps, models.Step{Kind: models.Sent, Actor: actor},
			models.Step{Kind: models.SQL, Actor: actor, Fingerprint: "insert", Nth: 1, Faults: plan.Faults},
			models.Step{Kind: models.Answered, Actor: actor, Text: "ack"})
	}
	return h
}

// take tries n plans, and fails the test on one that is already in seen.
func take(t *testing.T, p *planner, n int, seen map[string]bool) {
	t.Helper()
	l := paper()
	for c := range p.cases(l, search.NewSampler(l, nil, 7), time.Now().Add(time.Hour)) {
		text := fmt.Sprint(c.Plan)
		if err := l.Validate(c.Plan); err != nil || seen[text] {
			t.Fatalf("repeated or invalid (%v): %s", err, text)
		}
		seen[text] = true
		p.learn(l, lab.Outcome{Case: c, History: pretend(c.Plan)})
		if n--; n == 0 {
			return
		}
	}
}

func TestNoPlanComesTwiceAcrossShardsAndResumes(t *testing.T) {
	seen := map[string]bool{}
	for shard := 1; shard <= 3; shard++ {
		o, f := Options{Shard: shard, Shards: 3}, folder{dir: t.TempDir()}
		p := newPlanner(o, checkpoint{})
		take(t, p, 200, seen)
		if err := f.save(&models.Result{Soak: &models.Soak{}}, p.checkpoint()); err != nil {
			t.Fatal(err)
		}
		saved, err := f.read()
		resumed := newPlanner(o, saved)
		if err != nil || resumed.seen() != p.seen() || len(p.parents) == 0 {
			t.Fatalf("%d behaviours and %d parents were resumed as %d: %v", p.seen(), len(p.parents), resumed.seen(), err)
		}
		take(t, resumed, 200, seen)
	}
}

func TestEveryPlanHasAShard(t *testing.T) {
	l, owners := paper(), map[int]int{}
	planners := []*planner{newPlanner(Options{Shard: 1, Shards: 2}, checkpoint{}), newPlanner(Options{Shard: 2, Shards: 2}, checkpoint{})}
	for free := range 400 {
		owners[slices.IndexFunc(planners, func(p *planner) bool { return p.wants(l, models.Plan{Free: free}) })]++
	}
	if owners[-1] > 0 || min(owners[0], owners[1]) < 160 {
		t.Errorf("400 plans were shared out as %v", owners)
	}
}

func TestCopiesKeepTheFormOfNames(t *testing.T) {
	const id = "123e4567-e89b-42d3-a456-426614174000"
	events := []models.Event{
		event("1", "alice", `{"id": 1, "amount": 1, "account": "alice", "data": {"orderId": "`+id+`", "shop_id": "s1"}}`),
		event("2", "alice", `{"id": 2, "amount": 2, "account": "alice", "data": {"orderId": "`+id+`", "parent_id": 1}}`),
	}
	for reach, want := range map[reach]string{
		everyName:     `1000001 alice_4 {"id": 1000001, "amount": 1, "account": "alice_4", "data": {"orderId": "` + rename(id, 5) + `", "shop_id": "s1_3"}}`,
		unseededNames: `1000001 alice {"id": 1000001, "amount": 1, "account": "alice", "data": {"orderId": "` + rename(id, 3) + `", "shop_id": "s1"}}`,
		idsAlone:      `1000001 alice {"id": 1000001, "amount": 1, "account": "alice", "data": {"orderId": "` + id + `", "shop_id": "s1"}}`,
	} {
		e := newCopier(reach, false, "INSERT INTO accounts VALUES ('alice', 's1')").copy(events, new(int))[0]
		if got := fmt.Sprintf("%s %s %s", e.ID, e.Key, e.Body); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
	unnamed := []models.Event{event("e", "", `{"order": "ord_1", "type": "order_paid", "day": "2024-01-02"}`)}
	if got := newCopier(everyName, true, "").copy(unnamed, new(int))[0].Body; string(got) != `{"order": "ord_1_2", "type": "order_paid", "day": "2024-01-02"}` {
		t.Errorf("got %s", got)
	}
	if got := rename(id, 5); len(got) != len(id) || got[14] != '4' || got == id {
		t.Errorf("the UUID became %s", got)
	}
}

func TestALongStreamHoldsEachEventInOrder(t *testing.T) {
	samples := []models.Event{event("pay", "k", `{"id": "pay", "key": "k"}`), event("refund", "k", `{"id": "refund", "key": "k"}`)}
	random := rand.New(rand.NewPCG(1, 2))
	lists := source{newCopier(everyName, false, ""), func(*rand.Rand) []models.Event { return samples }}.lists(random, 10000)
	plan := load{steps: 3, batch: 1, repeats: true, inOrder: true, restarts: true}.plan(random, lists)

	ids, byKey := map[string]bool{}, map[string]string{}
	for _, e := range plan.Events {
		ids[e.ID], byKey[e.Key] = true, byKey[e.Key]+e.ID[:1]
	}
	for key, order := range byKey {
		if order != "pr" {
			t.Fatalf("%s has the events %q", key, order)
		}
	}
	for _, f := range plan.Faults {
		if f.How != models.OfPostgres && f.At.Actor[0] != 'r' {
			t.Fatalf("%v would send a payment behind its refund", f)
		}
	}
	want := []models.FaultKind{models.Duplicate, models.Race, models.CutBefore, models.CutAfter, models.Crash, models.LostAck, models.SQLError, models.Network}
	if len(ids) != 10000 || len(byKey) != 5000 || !slices.Equal(plan.Kinds(), want) || !plan.RestartsPostgres() {
		t.Errorf("%d events over %d keys, with %v", len(ids), len(byKey), plan.Kinds())
	}
}
