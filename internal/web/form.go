package web

import (
	"cmp"
	"encoding"
	"slices"
	"strconv"
	"strings"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/pattern"
	"github.com/larder-registry/larder/internal/units"
)

// text returns a field or a parameter, without what pasting adds around it.
func (v *visit) text(name string) string {
	return strings.Clone(strings.Trim(v.r.Form.Get(name), " \t\r\n\ufeff")) // A cache may keep it, and must not keep the whole form.
}

func (v *visit) ticked(name string) bool { return v.r.PostForm.Has(name) }

// lines reads a field that has one pattern on each line.
func (v *visit) lines(name string) pattern.List {
	return slices.DeleteFunc(strings.Split(v.text(name), "\n"), func(line string) bool { return strings.TrimSpace(line) == "" })
}

// parse leaves target alone if the field is empty. A refusal names the field by its label.
func (v *visit) parse(name, label string, target encoding.TextUnmarshaler) error {
	if text := v.text(name); text != "" {
		if err := target.UnmarshalText([]byte(text)); err != nil {
			return fault.Invalid.Errorf("%s: %.300v", label, err)
		}
	}
	return nil
}

// parseSize keeps the exact size while the field still holds its rounded form.
func (v *visit) parseSize(name, label string, size *int64) error {
	if v.text(name) == setting(units.Bytes(*size)) {
		return nil
	}
	*size = 0
	return v.parse(name, label, (*units.Bytes)(size))
}

// number is a count in a form.
type number int

func (n *number) UnmarshalText(text []byte) error {
	parsed, err := strconv.Atoi(string(text))
	if *n = number(parsed); err != nil || parsed < 0 {
		return fault.Invalid.Errorf("%q is not a whole number such as 10", text)
	}
	return nil
}

// days is the length of the charts that was asked for.
func (v *visit) days() int32 {
	return cmp.Or(map[string]int32{"90": 90, "365": 365}[v.text("days")], 30)
}
