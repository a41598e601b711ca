package main

import (
	"errors"
	"regexp"
	"strings"

	"github.com/redeliver/redeliver/cmd/redeliver/internal/config"
	"github.com/redeliver/redeliver/targets"
	"github.com/redeliver/redeliver/targets/stdio"
	"github.com/redeliver/redeliver/targets/webhook"
)

// attach returns the target that speaks the file's protocol.
func attach(f *config.File) (targets.Target, error) {
	switch f.Consumer.Protocol {
	case "stdio":
		return stdio.New(f.Spec(), stdio.Options{Batch: f.Consumer.Batch > 1}), nil
	case "http":
		return attachHTTP(f)
	default:
		return attachQueue(f)
	}
}

func attachHTTP(f *config.File) (targets.Target, error) {
	options := webhook.Options{Batch: f.Consumer.Batch > 1}
	if err := f.Block(&options); err != nil {
		return nil, err
	}
	// A key with nothing under it still asks for the feature, and must not go unheard.
	if options.Sign == nil && f.Has("consumer.http.sign") {
		options.Sign = &webhook.Signature{}
	}
	if options.Idempotency == nil && f.Has("consumer.http.idempotency") {
		options.Idempotency = &webhook.Idempotency{}
	}
	if sign := options.Sign; sign != nil {
		sign.Scheme = webhook.Scheme(strings.ToLower(string(sign.Scheme)))
		f.Secrets = append(f.Secrets, sign.Secret)
	}
	if rules := options.Idempotency; rules != nil {
		rules.Profile = webhook.Profile(strings.ToLower(string(rules.Profile)))
	}
	if mistake, ok := errors.AsType[*webhook.OptionError](options.Validate()); ok {
		return nil, f.Errorf("consumer.http."+mistake.Option, "%s", mistake.Problem)
	}
	f.Secrets = append(f.Secrets, credentials(options.Headers)...)
	for _, sample := range f.Samples {
		f.Secrets = append(f.Secrets, credentials(sample.Headers)...)
	}
	return webhook.New(f.Spec(), options), nil
}

var credentialHeader = regexp.MustCompile(`(?i)(authorization|cookie|secret|password|api-?key|(auth|access|gitlab)-token)$`)

// credentials returns the values of the headers that authenticate a request, without a word such as Bearer.
func credentials(headers map[string]string) (values []string) {
	for name, value := range headers {
		if credentialHeader.MatchString(name) {
			values = append(values, value, value[strings.LastIndexByte(value, ' ')+1:])
		}
	}
	return values
}
