package kafka

import (
	"reflect"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A name that rename missed would reach a real cluster without its prefix.
func TestEveryStringInARequestIsRenamedOrHarmless(t *testing.T) {
	harmless := []string{
		"ClientSoftwareName", "ClientSoftwareVersion", "ClusterID", "InstanceID", "MemberID", "Metadata",
		"Name", "Protocol", "ProtocolType", "Rack", "Reason", "Value",
	}
	for key := range int16(kmsg.MaxKey) {
		if newest(key) < 0 {
			continue
		}
		texts := map[*string]string{}
		var fill func(v reflect.Value, name string)
		fill = func(v reflect.Value, name string) {
			switch v.Kind() {
			case reflect.String:
				v.SetString("theirs")
				texts[v.Addr().Interface().(*string)] = name
			case reflect.Pointer:
				v.Set(reflect.New(v.Type().Elem()))
				fill(v.Elem(), name)
			case reflect.Slice:
				v.Set(reflect.MakeSlice(v.Type(), 1, 1))
				fill(v.Index(0), name)
			case reflect.Struct:
				for field, value := range v.Fields() {
					if field.IsExported() {
						fill(value, field.Name)
					}
				}
			default:
			}
		}
		request := kmsg.RequestForKey(key)
		fill(reflect.ValueOf(request).Elem(), "")
		rename(request, func(string) string { return "ours" })
		for text, name := range texts {
			if renamed := *text == "ours"; renamed == slices.Contains(harmless, name) {
				t.Errorf("%s.%s: renamed is %v", kmsg.NameForKey(key), name, renamed)
			}
		}
	}
}
