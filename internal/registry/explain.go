package registry

import (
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
	e := Explanation{Package: name, Version: version, ServedBy: []string{}}
	var decisive *Step
	for _, repo := range rd.repo.sources() {
		step := Step{Repository: repo.address.Repository, Kind: repo.kind}
		switch index := slices.IndexFunc(p.sources, func(src source) bool { return src.repo == repo }); {
		case index < 0:
			step.Outcome, step.Reason = Hidden, fmt.Sprintf("%s holds this name, and merge_upstream does not match it", p.holder.address.Repository)
		case decisive != nil:
			step.Outcome, step.Reason = Shadowed, decisive.Repository+" comes first, and decides"
		default:
			p.examine(ctx, index, version, &step)
			if step.Outcome == Failed || version != "" && step.Outcome != Absent {
				decisive = &step
			}
		}
		if step.Outcome == Serves {
			e.ServedBy = append(e.ServedBy, step.Repository)
		}
		e.Members = append(e.Members, step)
	}
	return e, nil
}

func (p *Package) examine(ctx context.Context, index int, asked string, step *Step) {
	pol := p.policyAt(index)
	if refusal := pol.block(asked); refusal != nil {
		step.Outcome, step.Reason = Withheld, refusal.Error()
		return
	}
	contents, stale, err := p.readSource(ctx, index, asked)
	if err != nil && !errors.Is(err, errAbsent) && !errors.Is(err, errWasAbsent) {
		step.Outcome, step.Reason = Failed, fault.Of(err).Message
		return
	}
	allowed := 0
	if contents != nil {
		if len(contents.Versions) == 0 && asked == "" {
			allowed = len(contents.Tags)
		}
		for _, version := range contents.Versions {
			if _, refusal := pol.admit(version, asked); refusal != nil {
				step.Withheld = append(step.Withheld, refusal.Error())
			} else {
				allowed++
			}
		}
	}
	switch last := len(step.Withheld) - 1; {
	case allowed > 0:
		step.Outcome, step.Reason = Serves, "it has it"
		if asked == "" {
			step.Reason = fmt.Sprintf("it has %d allowed", allowed)
		}
		if stale != nil {
			step.Reason += ", by an old copy, since " + fault.Of(stale).Message
		}
	case last >= 0:
		step.Outcome, step.Reason, step.Withheld = Withheld, step.Withheld[last], step.Withheld[:last]
	default:
		step.Outcome, step.Reason = Absent, "it does not have it"
	}
}

// readSource returns one source's versions that go by the name asked, or all of
// them, and the upstream's failure if they come from an old copy.
func (p *Package) readSource(ctx context.Context, index int, asked string) (contents *Contents, stale, err error) {
	selections := []Selection{{Parts: WithVersions | WithTags}}
	if asked != "" && p.repo.format.TagsNameVersions {
		selections = []Selection{{Version: asked}, {Topic: Topic{Tag: asked}}}
	}
	for _, sel := range selections {
		l := layer{source: p.sources[index]}
		if l.repo.kind == Remote && sel.Version == "" {
			if l.document, err = p.reg.document(ctx, l.source, sel.Topic, l.repo.remote.ttl()); err == nil {
				stale = l.document.failure
			} else if !errors.Is(err, errAbsent) {
				return nil, nil, err
			}
		}
		if contents, err = p.read(ctx, l, sel); err == nil && len(contents.Versions) > 0 {
			break
		}
	}
	if err == nil && asked != "" && !p.repo.format.TagsNameVersions {
		if i := slices.IndexFunc(contents.Tags, func(tag Tag) bool { return tag.Name == asked }); i >= 0 {
			asked = contents.Tags[i].Version
		}
		contents.Versions = slices.DeleteFunc(contents.Versions, func(v Version) bool { return v.Name != asked && v.Series != asked })
	}
	return contents, stale, err
}
