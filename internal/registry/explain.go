package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/larder-registry/larder/internal/fault"
)

// Outcome is what one member does with a request.
type Outcome string

// The outcomes.
const (
	Serves   Outcome = "serves"
	Shadowed Outcome = "shadowed"
	Hidden   Outcome = "hidden"
	Withheld Outcome = "withheld"
	Absent   Outcome = "absent"
	Failed   Outcome = "failed"
)

// Explanation tells where a package or version comes from, or why it does not.
type Explanation struct {
	Package  string   `json:"package"`
	Version  string   `json:"version,omitempty"`
	ServedBy []string `json:"served_by" doc:"The members that supply it, in order."`
	Members  []Step   `json:"members"`
}

// Step is one member's part in an [Explanation].
type Step struct {
	Repository string   `json:"repository"`
	Kind       Kind     `json:"kind"`
	Outcome    Outcome  `json:"outcome" enum:"serves,shadowed,hidden,withheld,absent,failed"`
	Reason     string   `json:"reason"`
	Withheld   []string `json:"withheld,omitempty" doc:"Why each of its other versions is not served."`
}

// Explain follows a package, or one version or tag of it, through the members,
// with the decisions that a request for it meets. The name may hold the version, as a rule does.
func (rd *Reader) Explain(ctx context.Context, name, version string) (Explanation, error) {
	if typed := parseRule(rd.repo.format, name); version == "" && typed.version != "*" {
		name, version = typed.name, typed.version
	}
	p, err := rd.Package(ctx, name)
	if err != nil {
		return Explanation{}, err
	}
	t, err := p.traceOf(ctx, version)
	if err != nil {
		return Explanation{}, err
	}
	e := Explanation{Package: name, Version: version, ServedBy: []string{}}
	var decisive string
	for _, repo := range rd.repo.sources() {
		step := Step{Repository: repo.address.Repository, Kind: repo.kind}
		switch index := slices.IndexFunc(p.sources, func(src source) bool { return src.repo == repo }); {
		case index < 0:
			step.Outcome, step.Reason = Hidden, fmt.Sprintf("%s holds this name, and merge_upstream does not match it", p.holder.address.Repository)
		case decisive != "":
			step.Outcome, step.Reason = Shadowed, decisive+" comes first, and decides"
		default:
			pol := p.policyAt(index)
			t.describe(index, version, pol.block(version), &step)
			if index == len(t.layers) || version != "" && step.Outcome != Absent {
				decisive = step.Repository
			}
		}
		if step.Outcome == Serves {
			e.ServedBy = append(e.ServedBy, step.Repository)
		}
		e.Members = append(e.Members, step)
	}
	return e, nil
}

// trace is a listing's survey and merge, with the decisions about what was asked.
type trace struct {
	survey
	// stop is why the source after the last layer has none.
	stop      error
	decisions [][]decision
}

func (p *Package) traceOf(ctx context.Context, asked string) (trace, error) {
	sel, byTag := Selection{Parts: WithVersions | WithTags}, asked != "" && p.repo.format.TagsNameVersions
	if byTag {
		sel = Selection{Topic: Topic{Tag: asked}}
	}
	s, failure := p.survey(ctx, sel)
	m := newMerger(p.repo.format)
	m.decisions = make([][]decision, len(s.layers))
	err := p.addLayers(ctx, m, s, sel)
	if err == nil && byTag && len(m.Tags) == 0 {
		err = p.addLayers(ctx, m, s, Selection{Version: asked}) // No source has such a tag.
	}
	if asked != "" && !byTag {
		names := []string{asked, m.versionOf(asked)}
		m.settleTags()
		names = append(names, m.versionOf(asked))
		for i := range m.decisions {
			m.decisions[i] = slices.DeleteFunc(m.decisions[i], func(d decision) bool { return !slices.Contains(names, d.name) && d.series != asked })
		}
	}
	return trace{s, cmp.Or(failure, s.ifEmpty), m.decisions}, err
}

// versionOf returns what a tag points at, or "".
func (c *Contents) versionOf(tag string) string {
	if i := slices.IndexFunc(c.Tags, func(t Tag) bool { return t.Name == tag }); i >= 0 {
		return c.Tags[i].Version
	}
	return ""
}

// describe words one source's part. A rule may block what the source does not list.
func (t trace) describe(index int, asked string, blocked error, step *Step) {
	switch {
	case blocked != nil:
		step.Outcome, step.Reason = Withheld, blocked.Error()
		return
	case index == len(t.layers):
		step.Outcome, step.Reason = Failed, fault.Of(t.stop).Message
		return
	}
	allowed := 0
	for _, d := range t.decisions[index] {
		if d.refusal == nil {
			allowed++
		} else if !errors.Is(d.refusal, errShadowed) {
			step.Withheld = append(step.Withheld, d.refusal.Error())
		}
	}
	switch last := len(step.Withheld) - 1; {
	case allowed > 0:
		step.Outcome, step.Reason = Serves, "it has it"
		if asked == "" {
			step.Reason = fmt.Sprintf("it has %d allowed", allowed)
		}
		if doc := t.layers[index].document; doc != nil && doc.failure != nil {
			step.Reason += ", by an old copy, since " + fault.Of(doc.failure).Message
		}
	case last >= 0:
		step.Outcome, step.Reason, step.Withheld = Withheld, step.Withheld[last], step.Withheld[:last]
	case len(t.decisions[index]) > 0:
		step.Outcome, step.Reason = Shadowed, "the members before it have all its versions"
	default:
		step.Outcome, step.Reason = Absent, "it does not have it"
	}
}
