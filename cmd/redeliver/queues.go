package main

import (
	"context"
	"net/url"
	"os"

	"github.com/redeliver/redeliver/cmd/redeliver/internal/config"
	"github.com/redeliver/redeliver/cmd/redeliver/internal/text"
	"github.com/redeliver/redeliver/targets"
	"github.com/redeliver/redeliver/targets/amqp"
	"github.com/redeliver/redeliver/targets/command"
	"github.com/redeliver/redeliver/targets/kafka"
	"github.com/redeliver/redeliver/targets/nats"
	"github.com/redeliver/redeliver/targets/sqlqueue"
)

const maxDefinitions = 4 << 20

// attachQueue returns the target for a consumer that reads from a queue.
func attachQueue(f *config.File) (targets.Target, error) {
	switch f.Consumer.Protocol {
	case "sql":
		return attachSQL(f)
	case "amqp":
		return attachAMQP(f)
	case "nats":
		return attachBlock(f, nats.New)
	default:
		return attachBlock(f, kafka.New)
	}
}

// noBroker returns the protocol's variable with an address that leads nowhere.
func noBroker(protocol string) map[string]string {
	return map[string]map[string]string{
		"amqp":  {"AMQP_URL": "amqp://127.0.0.1:0"},
		"nats":  {"NATS_URL": "nats://127.0.0.1:0"},
		"kafka": {"KAFKA_BROKERS": "127.0.0.1:0"},
	}[protocol]
}

// attachBlock is for a target whose block is its options.
func attachBlock[O any](f *config.File, build func(func(context.Context, targets.Env) error, O) (targets.Target, error)) (targets.Target, error) {
	var options O
	if err := f.Block(&options); err != nil {
		return nil, err
	}
	target, err := build(f.Spec().Run, options)
	if err != nil {
		return nil, f.Errorf("consumer."+f.Consumer.Protocol, "%w", err)
	}
	return target, nil
}

func attachSQL(f *config.File) (targets.Target, error) {
	var block struct {
		Enqueue        string
		EnqueueCommand []string `yaml:"enqueue_command"`
	}
	if err := f.Block(&block); err != nil {
		return nil, err
	}
	switch {
	case (block.Enqueue == "") == (len(block.EnqueueCommand) == 0):
		return nil, f.Errorf("consumer.sql", "give either enqueue, a statement, or enqueue_command")
	case f.Settled == "":
		return nil, f.Errorf("consumer.sql", "a job queue needs the top-level key settled: a query that is true once no job is waiting or running")
	}
	enqueue := sqlqueue.Command(command.Spec{Command: block.EnqueueCommand, Dir: f.Dir, Env: f.Consumer.Env}.Run)
	if block.Enqueue != "" {
		var err error
		if enqueue, err = sqlqueue.Statement(block.Enqueue); err != nil {
			return nil, f.Errorf("consumer.sql.enqueue", "%w", err)
		}
	}
	return sqlqueue.New(f.Spec().Run, enqueue), nil
}

func attachAMQP(f *config.File) (targets.Target, error) {
	var block struct {
		Server, Management, Definitions, Queue, Exchange string

		RoutingKey string `yaml:"routing_key"`
		Headers    map[string]string
	}
	err := f.Block(&block)
	if err != nil {
		return nil, err
	}
	options := amqp.Options{
		Server: block.Server, Management: block.Management,
		Queue: block.Queue, Exchange: block.Exchange, RoutingKey: block.RoutingKey, Headers: block.Headers,
	}
	if block.Definitions != "" {
		if options.Definitions, err = text.Read(f.Resolve(block.Definitions), maxDefinitions); err != nil {
			return nil, f.Errorf("consumer.amqp.definitions", "%w", err)
		}
	}
	for _, address := range []string{block.Server, block.Management, os.Getenv("REDELIVER_RABBITMQ")} {
		if u, err := url.Parse(address); err == nil {
			if password, set := u.User.Password(); set {
				f.Secrets = append(f.Secrets, password)
			}
		}
	}
	target, err := amqp.New(context.Background(), f.Spec().Run, options)
	if err != nil {
		return nil, f.Errorf("consumer.amqp", "%w", err)
	}
	return target, nil
}
