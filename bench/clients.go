package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/larder-registry/larder/internal/rig"
)

// In these rows the client is the bottleneck, and Larder is to be no slower.
// Each pass is one whole run from an empty cache.
var (
	clientsNPM = format{
		name: "client", repository: npm.repository, path: npm.path, peers: npm.peers,
		rows: []row{{name: "npm-ci", prepare: npmCI, target: 1, downloads: uncheckedDownloads}},
	}
	clientsMaven = format{
		name: "client", repository: maven.repository, path: maven.path, peers: maven.peers,
		rows: []row{{name: "mvn-resolve", prepare: mavenResolve, target: 1, downloads: mavenDependencies}},
	}
	clientsOCI = format{
		name: "client", repository: oci.repository, path: oci.path, peers: oci.peers,
		rows: []row{{name: "crane-pull", prepare: cranePull, target: 1, downloads: 1}},
	}
)

const (
	mavenDependencies = 200
	debianRepository  = "/usr/share/maven-repo"
)

// runs is the workload of a client in a folder that holds these files, and which
// is also its home. Each pass begins without what the last one fetched.
func (s site) runs(files map[string]string, fetched []string, tool string, args ...string) (workload, error) {
	path, err := rig.Tool(tool)
	if err != nil {
		return nil, err
	}
	dir := filepath.Join(s.dir, tool)
	for name, text := range files {
		name = filepath.Join(dir, name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(text), 0o644))
	}
	command := rig.Command{Path: path, Args: args, Dir: dir, Env: []string{"HOME=" + dir, "MAVEN_OPTS=-Duser.home=" + dir}}
	return func(ctx context.Context, _ time.Duration) (_ load, err error) {
		for _, name := range fetched {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, name)))
		}
		return load{clients: 1, limit: 1, operation: func(*conn, int) error {
			_, err := command.Run(ctx)
			return err
		}}, err
	}, err
}

func (s site) token() string { return strings.TrimPrefix(s.readAuth, "Bearer ") }

// npmCI installs a real tree. npm checks each tarball against the lock file.
func npmCI(ctx context.Context, s site) (workload, error) {
	tree, err := realTree()
	if err != nil {
		return nil, err
	}
	publishes := make([]request, len(tree.packages))
	for i, p := range tree.packages {
		publishes[i] = npmPublishRequest(s, p)
	}
	if err := s.create(1, publishes).finish(ctx); err != nil {
		return nil, err
	}
	files := map[string]string{
		"package.json":      treeManifest,
		"package-lock.json": strings.ReplaceAll(tree.lock, registryPlaceholder, s.url()+s.path),
		".npmrc":            fmt.Sprintf("registry=%s%s/\n//%s%[2]s/:_authToken=%[4]s\n", s.url(), s.path, s.addr, s.token()),
	}
	return s.runs(files, []string{"node_modules", ".npm"}, "npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier")
}

// mavenResolve fetches a pom and a jar of 20 KB for each dependency, and checks their checksums.
func mavenResolve(ctx context.Context, s site) (workload, error) {
	const coordinates = "<groupId>com.example</groupId><artifactId>%s</artifactId><version>1.0</version>"
	pom := func(name, rest string) string {
		return fmt.Sprintf("<project><modelVersion>4.0.0</modelVersion>"+coordinates+"%s</project>", name, rest)
	}
	var (
		uploads      []request
		dependencies strings.Builder
	)
	for range mavenDependencies {
		path, jar := newJar()
		name := strings.Split(path, "/")[3]
		fmt.Fprintf(&dependencies, "<dependency>"+coordinates+"</dependency>", name)
		uploads = append(uploads,
			s.request(http.MethodPut, path, jar), s.request(http.MethodPut, strings.TrimSuffix(path, "jar")+"pom", []byte(pom(name, ""))))
	}
	if err := s.create(1, uploads).finish(ctx); err != nil {
		return nil, err
	}
	plugins, _ := filepath.Glob(debianRepository + "/org/apache/maven/plugins/maven-dependency-plugin/3.*")
	if len(plugins) == 0 {
		return nil, errors.New("the row needs Debian's Maven plugins: run `scripts/tools test`")
	}
	files := map[string]string{
		"pom.xml": pom("project", fmt.Sprintf("<dependencies>%s</dependencies><repositories><repository><id>central</id><url>%s</url></repository></repositories>"+
			"<pluginRepositories><pluginRepository><id>central</id><url>file://%s</url></pluginRepository></pluginRepositories>", &dependencies, s.url()+s.path, debianRepository)),
		"settings.xml": fmt.Sprintf("<settings><servers><server><id>central</id><username>any</username><password>%s</password></server></servers>"+
			"<mirrors><mirror><id>debian</id><mirrorOf>*,!central</mirrorOf><url>file://%s</url></mirror></mirrors></settings>", s.token(), debianRepository),
	}
	return s.runs(files, []string{".m2/repository/com/example"}, "mvn", "--batch-mode", "--quiet", "-s", "settings.xml", "-gs", "settings.xml",
		"org.apache.maven.plugins:maven-dependency-plugin:"+filepath.Base(plugins[0])+":resolve")
}

// cranePull saves an image of eight layers of 16 MiB, whose digests crane checks.
func cranePull(_ context.Context, s site) (workload, error) {
	layers := make([]rig.OCIObject, 8)
	for i := range layers {
		layers[i] = rig.OCIBlob(v1.MediaTypeImageLayerGzip, noise(rand.Text(), 16<<20))
	}
	c, at := newConn(s.server), s.newImage()
	defer c.close()
	if err := at.pushImage(c, rig.OCIManifest(v1.Manifest{}, rig.OCIImage(rand.Text(), "amd64", 1).Needs[0], layers...)); err != nil {
		return nil, err
	}
	logins, err := json.Marshal(map[string]map[string]map[string]string{"auths": {s.addr: {"username": "any", "password": s.token()}}})
	if err != nil {
		return nil, err
	}
	image := s.addr + strings.TrimPrefix(at.path, "/v2")
	return s.runs(map[string]string{".docker/config.json": string(logins)}, []string{"image"}, "crane", "pull", "--insecure", "--format=oci", image, "image")
}
