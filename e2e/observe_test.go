package e2e

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/rig"
	"github.com/larder-registry/larder/internal/testenv"
)

func readText(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

func jsonLines[T any](t *testing.T, text string) (values []T) {
	t.Helper()
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, "{") {
			values = append(values, *new(T))
			require.NoError(t, json.Unmarshal([]byte(line), &values[len(values)-1]), line)
		}
	}
	return values
}

func TestUsageEventsTellWhatTookEffect(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "usage.jsonl")
	node := testenv.Larder(t, "", "--usage-events", file)
	repo := defaultNPM(node)
	repo.publishNPM(t, marmalade)
	other := marmalade
	other.Padding++
	requireStatus(t, http.StatusConflict, repo.PublishNPM(t.Context(), repo.path(), other))
	_, err := repo.Do(t.Context(), http.MethodHead, repo.path()+marmalade.TarballPath(), nil)
	require.NoError(t, err)
	fetchMarmalade(t, node, 1)
	require.NoError(t, node.API(t.Context(), http.MethodDelete, mainNPM+"/versions?package=marmalade&version=1.0.0", nil, nil))
	require.NoError(t, node.Stop())

	type event struct{ Event, Namespace, Repository, Format, Kind, Package, Version, User, Delivery string }
	require.ElementsMatch(t, []event{
		{"artifact_pushed", "main", "npm", "npm", "hosted", "marmalade", "1.0.0", "admin", ""},
		{"artifact_pulled", "main", "npm", "npm", "hosted", "marmalade", "1.0.0", "admin", "proxy"},
		{"artifact_deleted", "main", "npm", "npm", "hosted", "marmalade", "1.0.0", "admin", ""},
	}, jsonLines[event](t, readText(t, file)))
}

func TestALogoutTokenNeverReachesTheLog(t *testing.T) {
	t.Parallel()
	node := testenv.Larder(t, "", "--log-level", "debug")
	var created struct{ Token string }
	require.NoError(t, node.API(t.Context(), http.MethodPost, "/tokens", map[string]string{"name": "laptop"}, &created))
	// The admin's token was chosen, so it has no telltale prefix.
	for _, token := range []string{created.Token, node.Token} {
		for _, route := range []string{"/main/npm/npm/-/user/token/", "/main/npm/npm//-/user//token//", "/main/npm/absent/-/user/token/", "/-/user/token/"} {
			_, _ = rig.Client{URL: node.URL, Token: created.Token}.Do(t.Context(), http.MethodDelete, route+token, nil)
		}
	}
	require.NoError(t, node.Stop())

	require.Equal(t, 8, strings.Count(node.Output(), `"method":"DELETE"`))
	require.NotContains(t, node.Output(), created.Token)
	require.NotContains(t, node.Output(), node.Token)
}

func TestTheAlertRulesPassTheirUnitTests(t *testing.T) {
	t.Parallel()
	const dir = "../deploy/prometheus"
	tests := readText(t, dir+"/alerts_test.yml")
	for _, alert := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(readText(t, dir+"/alerts.yml"), -1) {
		require.Contains(t, tests, `alertname="`+alert[1]+`"`)
		require.Contains(t, readText(t, "../docs/operations.md"), "| `"+alert[1]+"` |")
	}
	succeed(t, rig.Command{Path: testenv.Need(t, "promtool"), Dir: dir, Args: []string{"test", "rules", "alerts_test.yml"}})
}

func TestRulesDashboardAndDocsNameTheMetricsThatExist(t *testing.T) {
	t.Parallel()
	node := testenv.Larder(t, "", "--redis-url", testenv.Redis(t, "redis-server").URL(), "--usage-events", os.DevNull)
	page, err := node.Metrics(t.Context())
	require.NoError(t, err)

	dashboard, docs := readText(t, "../deploy/grafana/larder.json"), readText(t, "../docs/operations.md")
	for _, name := range regexp.MustCompile(`\blarder_\w+`).FindAllString(dashboard+readText(t, "../deploy/prometheus/alerts.yml"), -1) {
		require.NotEqual(t, -1.0, page.Sum(name), name)
	}
	for _, listed := range regexp.MustCompile(`# TYPE (larder_(?:counter|jobs|usage|http)_\w+)|kind="(counter_\w+)"`).FindAllStringSubmatch(string(page), -1) {
		require.Contains(t, docs, "| `"+listed[1]+listed[2]+"` |")
	}

	// promtool parses the dashboard's queries when they are given to it as rules.
	var board struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	require.NoError(t, json.Unmarshal([]byte(strings.ReplaceAll(dashboard, "$__rate_interval", "1m")), &board))
	var rules []map[string]string
	for _, panel := range board.Panels {
		for _, target := range panel.Targets {
			rules = append(rules, map[string]string{"record": "query", "expr": target.Expr})
		}
	}
	require.NotEmpty(t, rules)
	file, err := json.Marshal(map[string]any{"groups": []map[string]any{{"name": "dashboard", "rules": rules}}})
	require.NoError(t, err)
	dir := folder(t, map[string]string{"rules.yml": string(file)})
	succeed(t, rig.Command{Path: testenv.Need(t, "promtool"), Dir: dir, Args: []string{"check", "rules", "--lint=none", "rules.yml"}})
}
