package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/app/apptest"
	"github.com/larder-registry/larder/internal/rig"
	"github.com/larder-registry/larder/internal/testenv"
)

const webPassword = "a password for the pages"

// serveOnATerminal starts a new server under script, and returns the sign-in link that it prints.
func serveOnATerminal(t *testing.T) string {
	t.Helper()
	testenv.NewLarder(t) // For its note of the sources.
	binary, err := rig.Binary()
	require.NoError(t, err)
	process, err := rig.Command{
		Path: testenv.Need(t, "script"), Dir: t.TempDir(), Env: []string{"PROGRAM=" + binary},
		Args: []string{"-qfec", `exec "$PROGRAM" serve --listen 127.0.0.1:0`, os.DevNull},
	}.Start()
	require.NoError(t, err)
	t.Cleanup(process.Kill) // The server goes with its terminal.
	return awaitAddress(t, process, "/ui/welcome")
}

func awaitAddress(t *testing.T, process *rig.Process, path string) string {
	t.Helper()
	address := regexp.MustCompile(`(http://\S+` + path + `\S+)\s`)
	require.Eventually(t, func() bool { return address.MatchString(process.Output()) }, time.Minute, 10*time.Millisecond)
	return address.FindStringSubmatch(process.Output())[1]
}

func TestWebFromFirstStartToACountedDownload(t *testing.T) {
	t.Parallel()
	b, link := newBrowser(t), serveOnATerminal(t)
	b.open(link)
	b.follow("Continue as admin")
	b.sees("The shelves are empty")
	assert.Empty(t, evaluate[string](b, "document.cookie"))
	b.follow("Choose one")
	b.fill("New password", webPassword)
	b.fill("Once more", webPassword)
	b.follow("Set password")
	b.click("Account of admin")
	b.follow("Sign out")
	b.open(link)
	b.sees("has been used")
	b.follow("Sign in with a password")
	b.signIn("admin", "not the password")
	b.sees("password is wrong")
	b.signIn("admin", webPassword)

	b.follow("New repository")
	b.fill("Name", "our team")
	b.fill("Description", "What we make")
	b.follow("Create repository")
	b.sees("is not a valid repository name")
	b.fill("Name", "team")
	b.follow("Create repository")
	b.sees("Created main/team", "What we make")

	b.follow("Create token")
	user := npmUser{npm, t, testenv.Need(t, "npm"), folder(t, map[string]string{".npmrc": b.text("#for-npm code") + "\nupdate-notifier=false\nfund=false\naudit=false"})}
	b.sees("npm publish")
	succeed(t, user.publishing(honey1))
	b.follow("See its packages")
	b.follow(honey1.Name)
	b.sees("0 downloads", "by admin")
	require.Zero(t, evaluate[int](b, `document.querySelectorAll(".chart .bar").length`))

	b.click("Copy")
	b.do(chromedp.Poll[chromedp.Void](`document.querySelector("#for-npm .copy").innerText == "Copied"`))
	install := strings.Fields(b.text("#for-npm code"))[1:]
	app := folder(t, map[string]string{"package.json": "{}"})
	succeed(t, user.in(app, append(install, "--cache", t.TempDir())...)) // npm has kept what it published.
	require.FileExists(t, filepath.Join(app, "node_modules", honey1.Name, "index.js"))
	for deadline := time.Now().Add(time.Minute); b.text("#total") != "1 download"; time.Sleep(100 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), b.text("#total"))
		b.do(chromedp.Reload())
	}
	assert.Greater(t, evaluate[float64](b, `document.querySelector(".chart .bar").getBoundingClientRect().height`), 40.0)

	b.confirm("Delete version")
	b.sees("Moved " + honey1.ID() + " to the trash")
	assert.Contains(t, fail(t, user.in(app, "view", "--prefer-online", honey1.Name)), "E404")
	b.follow("Restore")
	b.sees("Restored "+honey1.ID(), "1 download", "latest")

	_, err := chromedp.RunResponse(b.ctx, chromedp.KeyEvent("/hone"+kb.Enter))
	require.NoError(t, err)
	b.sees("1 package for", honey1.Name)

	b.do(chromedp.EmulateViewport(360, 700))
	for _, page := range []string{honey1.Name, "main/team", "Set me up", "Settings", "Overview", "Repositories"} {
		b.follow(page)
		assert.Equal(t, 360, evaluate[int](b, "document.documentElement.scrollWidth"), "the width of %s on a phone", page)
	}
	b.follow("Maintenance")
	assert.Less(t, evaluate[float64](b, `document.querySelector(".tabs [aria-current]").getBoundingClientRect().right`), 360.0)
	b.follow("Dark")
	assert.Equal(t, "dark", evaluate[string](b, "getComputedStyle(document.documentElement).colorScheme"))
}

func TestWebViewerLogsInWithNPMAndChangesNothing(t *testing.T) {
	t.Parallel()
	b, node := newBrowser(t), testenv.Larder(t, "")
	admin := apptest.Connect(t, node.URL, node.Token)
	admin.PublishNPM("jam", "1.0.0")
	admin.API(http.MethodPost, "/users", `{"name":"guest","password":%q}`, webPassword).Want(http.StatusCreated)
	admin.API(http.MethodPost, "/namespaces/main/grants", `{"user":"guest","role":"viewer"}`).Want(http.StatusCreated)

	user := npm.user(t, repository{rig.Client{URL: node.URL}, "npm", "npm"})
	login, err := user.in(user.home, "login").Start()
	require.NoError(t, err)
	defer login.Kill()
	b.open(awaitAddress(t, login, "/ui/approve"))
	b.signIn("guest", webPassword)
	b.sees("act as guest in main/npm")
	b.follow("Approve")
	require.NoError(t, login.Wait())
	admin.As(user.savedToken()).Get(apptest.NPM+"/-/whoami").Want(http.StatusOK, "guest")

	lastDeed := admin.API(http.MethodGet, "/audit?limit=1", "").Body
	const pages = "/ui/r/main/npm"
	for _, page := range []string{"/ui/", "/ui/repositories", "/ui/namespaces/main", pages, pages + "/package?package=jam"} {
		b.open(node.URL + page)
		assert.Zero(t, evaluate[int](b, `document.querySelectorAll("main form[method=post]").length`), page)
		assert.NotRegexp(t, "New repository|Settings|Delete|Users", b.text("body"), page)
	}
	for _, action := range []string{"/package/delete?package=jam", "/settings?visibility=public", "/settings/delete", "/access/grant?user=guest&role=admin"} {
		evaluate[bool](b, `document.body.innerHTML = '<form method="post" action="%s"><button>Try</button></form>', true`, pages+action)
		b.follow("Try")
		b.sees("Not allowed")
	}
	assert.Equal(t, string(lastDeed), string(admin.API(http.MethodGet, "/audit?limit=1", "").Body))
}

func TestWebRunsNothingThatWasUploaded(t *testing.T) {
	t.Parallel()
	b, node, elsewhere := newBrowser(t), testenv.Larder(t, ""), apptest.NewUpstream(t)
	admin := apptest.Connect(t, node.URL, node.Token)
	script := fmt.Sprintf(`document.title = "ran"; fetch("%s/ran")`, elsewhere.URL)
	readme := strings.NewReplacer("SCRIPT", script, "ELSEWHERE", elsewhere.URL).Replace(`# Sweet *jam*

<script>SCRIPT</script><img src=x alt=a onerror='SCRIPT'><svg onload='SCRIPT'></svg><details open ontoggle='SCRIPT'></details>
<iframe src="ELSEWHERE/frame"></iframe><link rel=stylesheet href="ELSEWHERE/style"><meta http-equiv=refresh content="0;url=ELSEWHERE/away">
<base href="ELSEWHERE"><form action="/ui/sign-out" method=post><button>Press</button></form><p style="position:fixed;inset:0">cover</p>
</article></div></main><a href="javascript:alert(1)">one</a>

![badge](ELSEWHERE/pixel) [two](javascript:alert(1)) The end.`)
	admin.Do(http.MethodPut, apptest.NPM+"/jam", fmt.Appendf(nil, `{"dist-tags":{"latest":"1.0.0"},"_attachments":{"a.tgz":{"data":"AAAA"}},
		"versions":{"1.0.0":{"name":"jam","version":"1.0.0","readme":%q,"description":%[1]q,"homepage":"javascript:alert(1)"}}}`, readme)).Want(http.StatusCreated)

	b.open(node.URL + "/ui/r/main/npm/package?package=jam")
	b.signIn("", node.Token)
	assert.Equal(t, "jam", b.text(".readme h1 em"))
	assert.Contains(t, b.text(".readme"), "badge two The end.")
	assert.Empty(t, evaluate[[]string](b, `[...document.querySelectorAll(
		"main :is(script, iframe, link, meta, base, [style], [onerror], [ontoggle], [href^=javascript]), .readme :is(img, svg, form, button)")].map(e => e.outerHTML)`))
	evaluate[bool](b, `document.body.append(Object.assign(document.createElement("script"), {text: %q})), true`, script)
	assert.NotEqual(t, "ran", evaluate[string](b, "document.title"), "the policy is a second line of defence")

	page, picture := "<!doctype html><script>"+script+"</script>", `<svg xmlns="http://www.w3.org/2000/svg"><script>`+script+"</script></svg>"
	var uploads []string
	for name, content := range map[string]string{"html": page, "svg": picture, "xml": picture, "pom": picture, "asc": page, "json": page} {
		path := "/main/maven/maven/org/jam/1/jam-1." + name
		admin.Do(http.MethodPut, path, []byte(content)).Want(http.StatusCreated)
		uploads = append(uploads, path, "/ui/r/main/maven/file?package=org:jam&path=1/jam-1."+name)
	}
	blob := rig.OCIBlob("text/html", []byte(page))
	admin.Do(http.MethodPost, apptest.OCI+"/blobs/uploads/?digest="+blob.Digest.String(), blob.Body, "Content-Type", blob.MediaType).Want(http.StatusCreated)
	admin.Do(http.MethodPut, apptest.OCI+"/manifests/v1", fmt.Appendf(nil, `{"schemaVersion":2,"config":{"mediaType":"text/html","digest":%q,"size":%d},"annotations":{"a":%q}}`,
		blob.Digest, blob.Size, page), "Content-Type", "text/html").Want(http.StatusCreated)
	admin.Configure("maven", `{"visibility":"public"}`)
	admin.Configure("images", `{"visibility":"public"}`)
	for _, path := range append(uploads, apptest.OCI+blob.Path(), apptest.OCI+"/manifests/v1") {
		admin.As("").Get(path).Want(http.StatusOK, "<script>")
		if err := chromedp.Do(b.ctx, chromedp.Navigate(node.URL+path)); err != nil {
			require.ErrorContains(t, err, "ERR_ABORTED", "only a download may fail")
		}
	}
	require.Empty(t, elsewhere.Lines())

	// The same page does run where nothing stops it, and cannot act for the user from there.
	elsewhere.Put("/page", page+`<form method=post action="`+node.URL+`/ui/sign-out"><button>Press</button></form>`, "Content-Type", "text/html")
	b.open(elsewhere.URL + "/page")
	require.Eventually(t, func() bool { return strings.Contains(strings.Join(elsewhere.Lines(), " "), "/ran") }, time.Minute, 10*time.Millisecond)
	b.follow("Press")
	assert.Contains(t, b.text("body"), "another site")
	b.open(node.URL + "/ui/users")
	b.sees("New user")
}
