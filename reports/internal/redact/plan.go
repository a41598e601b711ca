package redact

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/redeliver/redeliver/models"
)

// wrapped starts a JSON string that stands for a whole body, which its markers made invalid.
const wrapped = "<secret:json>"

// Plan returns p with a tagged marker in place of each secret. Reveal undoes it.
func (r *Redactor) Plan(p models.Plan) models.Plan {
	hide := func(s string) string { return r.replace(s, r.tagged) }
	return rewrite(p, rewriter{text: hide, json: func(raw string) string { return asJSON(hide(raw), wrapped) }})
}

// Reveal puts the secrets back into a plan. It fails if the plan needs one that r does not have.
func (r *Redactor) Reveal(p models.Plan) (_ models.Plan, err error) {
	show := func(s string) string {
		return marker.ReplaceAllStringFunc(s, func(m string) string {
			if m == mask || m == wrapped {
				return m
			}
			if i := slices.IndexFunc(r.forms, func(f form) bool { return r.tagged(f) == m }); i >= 0 {
				return r.forms[i].text
			}
			err = fmt.Errorf("%s stands for a secret that the configuration no longer holds: restore it, or write its value there", m)
			return m
		})
	}
	p = rewrite(p, rewriter{text: show, json: func(raw string) string {
		if strings.HasPrefix(raw, `"`+wrapped) && json.Unmarshal([]byte(raw), &raw) == nil {
			raw = strings.TrimPrefix(raw, wrapped)
		}
		return asJSON(show(raw), "")
	}})
	return p, err
}

// tagged returns the marker of a form. The tag is short and slow to compute, so
// that it tells a configuration's secrets apart and is poor help in guessing one.
func (r *Redactor) tagged(f form) string {
	key, ok := r.keys[f.secret]
	if !ok {
		key, _ = pbkdf2.Key(sha256.New, f.secret, []byte("redeliver replay tag"), 50_000, sha256.Size) // the sizes are valid
		r.keys[f.secret] = key
	}
	sum := sha256.Sum256(slices.Concat(key, []byte(f.text)))
	return "<secret:" + hex.EncodeToString(sum[:3]) + ">"
}

// asJSON returns raw if that is JSON, and otherwise prefix and raw as a JSON string.
func asJSON(raw, prefix string) string {
	if json.Valid([]byte(raw)) {
		return raw
	}
	var b strings.Builder
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	_ = enc.Encode(prefix + raw) // a string always encodes
	return strings.TrimSpace(b.String())
}
