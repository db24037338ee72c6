package upstream

import (
	"regexp"
	"strings"
)

var (
	// challengePart is a scheme, or a parameter with a quoted or bare value.
	challengePart = regexp.MustCompile(`([^\s,="]+)(\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*)))?`)
	quotedPair    = regexp.MustCompile(`\\(.)`)
)

// bearerChallenges returns the parameters of each Bearer challenge. One header may hold several schemes.
func bearerChallenges(headers []string) (challenges []map[string]string) {
	var parameters map[string]string
	for _, part := range challengePart.FindAllStringSubmatch(strings.Join(headers, ","), -1) {
		switch name := strings.ToLower(part[1]); {
		case part[2] == "" && name == "bearer":
			parameters = map[string]string{}
			challenges = append(challenges, parameters)
		case part[2] == "":
			parameters = nil
		case parameters != nil:
			parameters[name] = quotedPair.ReplaceAllString(part[3], "$1") + part[4]
		}
	}
	return challenges
}
