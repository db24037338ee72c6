package e2e

import (
	"context"
	"fmt"
	"os"
	"testing"
	"time"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/testenv"
)

// A browser is a real Chromium with a new profile, which can reach only loopback.
// It finds things as people do, by their words.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func newBrowser(t *testing.T) browser {
	t.Helper()
	options := []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(testenv.Need(t, "chromium")), chromedp.Headless, chromedp.DisableGPU, chromedp.NoFirstRun, chromedp.WindowSize(1280, 900),
		chromedp.NoInheritEnv, chromedp.Env("HOME="+t.TempDir(), "PATH="+os.Getenv("PATH")),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	}
	for _, flag := range []string{"disable-background-networking", "disable-component-update", "disable-sync", "disable-quic", "disable-dev-shm-usage", "no-proxy-server"} {
		options = append(options, chromedp.Flag(flag, true))
	}
	patient, giveUp := context.WithTimeout(context.WithoutCancel(t.Context()), 5*time.Minute)
	t.Cleanup(giveUp)
	process, kill := chromedp.NewExecAllocator(patient, options...)
	t.Cleanup(kill)
	ctx, closeTab := chromedp.NewContext(process)
	t.Cleanup(closeTab)

	b := browser{t, ctx}
	b.do()
	_, err := chromedp.CallBrowser(ctx, cdpbrowser.SetDownloadBehavior, cdpbrowser.SetDownloadBehaviorParams{Behavior: "deny"})
	require.NoError(t, err)
	return b
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	require.NoError(b.t, chromedp.Do(b.ctx, steps...))
}

func evaluate[T any](b browser, script string, args ...any) T {
	b.t.Helper()
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](fmt.Sprintf(script, args...), chromedp.EvalAwaitPromise))
	require.NoError(b.t, err, script)
	return result
}

func (b browser) open(address string) {
	b.t.Helper()
	b.do(chromedp.Navigate(address))
}

func (b browser) text(selector string) string {
	b.t.Helper()
	return evaluate[string](b, `document.querySelector(%q).innerText`, selector)
}

// pick marks the last visible element that has these words at its start, and returns a selector for it.
func (b browser) pick(among, words string) chromedp.CSS {
	b.t.Helper()
	found := evaluate[bool](b, `{
		document.querySelector("[data-picked]")?.removeAttribute("data-picked");
		const all = (document.querySelector(":popover-open") ?? document).querySelectorAll(%q);
		[...all].findLast(e => e.checkVisibility() && (e.ariaLabel ?? e.innerText).trim().startsWith(%q))?.toggleAttribute("data-picked") ?? false
	}`, among, words)
	require.True(b.t, found, "there is no %q in:\n%s", words, b.text("body"))
	return "[data-picked]"
}

func (b browser) click(words string) {
	b.t.Helper()
	b.do(chromedp.Click(b.pick("a, button, label", words)))
}

// follow clicks something that leads to another page, and waits for that.
func (b browser) follow(words string) {
	b.t.Helper()
	_, err := chromedp.RunResponse(b.ctx, chromedp.Click(b.pick("a, button", words)))
	require.NoError(b.t, err, words)
}

// confirm presses a button that asks first, and then the one in its dialog.
func (b browser) confirm(words string) {
	b.t.Helper()
	b.click(words)
	b.follow(words)
}

func (b browser) fill(label, text string) {
	b.t.Helper()
	field := b.pick("label", label) + " input"
	evaluate[bool](b, `document.querySelector(%q).value = "", true`, field)
	b.do(chromedp.SendKeys(field, text))
}

func (b browser) sees(phrases ...string) {
	b.t.Helper()
	for _, phrase := range phrases {
		require.Contains(b.t, b.text("main"), phrase)
	}
}

func (b browser) signIn(user, password string) {
	b.t.Helper()
	b.fill("User name", user)
	b.fill("Password", password)
	b.follow("Sign in")
}
