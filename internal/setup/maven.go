package setup

import (
	"fmt"
	"hash/crc32"
	"path/filepath"
	"strings"
	"unicode"
)

const emptyMavenSettings = "<settings>\n</settings>\n"

// mavenID joins with two dashes, which no name holds, so that no two repositories share one.
func mavenID(t Target) string { return "larder--" + t.Namespace + "--" + t.Repository }

func mavenRepository(tag string, t Target) string {
	return fmt.Sprintf("<%s>\n  <id>%s</id>\n  <url>%s</url>\n</%[1]s>", tag, mavenID(t), t.url("maven"))
}

func wrapped(tag, text string) string {
	return "<" + tag + ">" + indented("\n"+text, 1) + "\n</" + tag + ">"
}

func mavenSettings(t Target) Snippet {
	return Snippet{"In ~/.m2/settings.xml", alone(mergeMaven, t)}
}

func mavenUsage(t Target) Snippet {
	return Snippet{"In pom.xml, for mvn deploy", wrapped("distributionManagement", mavenRepository("repository", t))}
}

func mavenFile(home Home) string { return filepath.Join(home.Folder, ".m2", "settings.xml") }

func mergeMaven(f *file, t Target) error {
	if strings.TrimSpace(f.text) == "" {
		f.splice(0, len(f.text), emptyMavenSettings)
	}
	id := mavenID(t)
	type entry struct{ list, text string }
	var entries []entry
	if t.Token != "" {
		entries = append(entries, entry{"servers", wrapped("server", fmt.Sprintf("<id>%s</id>\n<username>token</username>\n<password>%s</password>", id, t.Token))})
	}
	entries = append(entries,
		entry{"profiles", wrapped("profile", "<id>"+id+"</id>\n"+wrapped("repositories", mavenRepository("repository", t)))},
		entry{"activeProfiles", "<activeProfile>" + id + "</activeProfile>"},
	)
	isOurs := func(e *element) bool {
		return e.text == id || e.child(func(c *element) bool { return c.name == "id" && c.text == id }) != nil
	}
	for _, e := range entries {
		root, err := f.parseXML("settings")
		if err != nil {
			return err
		}
		if list := root.child(named(e.list)); list == nil {
			f.addXML(root, 0, wrapped(e.list, e.text))
		} else if old := list.child(isOurs); old == nil {
			f.addXML(list, 1, e.text)
		} else {
			f.splice(old.start, old.end, indented(e.text, 2))
		}
	}
	return nil
}

// gradleName has only letters and digits, since Gradle derives the names of properties from it.
func gradleName(t Target) string {
	words := strings.FieldsFunc(t.Namespace+"-"+t.Repository, unicode.IsPunct)
	for i, word := range words {
		words[i] = strings.ToUpper(word[:1]) + word[1:]
	}
	name := "larder" + strings.Join(words, "")
	if strings.ContainsFunc(t.Namespace+t.Repository, func(r rune) bool { return !unicode.IsLetter(r) }) {
		// Or team/a-libs would take the token of team-a/libs.
		name += fmt.Sprintf("%04X", crc32.ChecksumIEEE([]byte(t.Namespace+"/"+t.Repository))>>16)
	}
	return name
}

func gradleSettings(t Target) []setting {
	if t.Token == "" {
		return nil
	}
	return []setting{{gradleName(t) + "Username", "token"}, {gradleName(t) + "Password", t.Token}}
}

func gradleProperties(t Target) Snippet {
	return Snippet{"In ~/.gradle/gradle.properties", lines(gradleSettings(t))}
}

func gradleUsage(t Target) Snippet {
	body := fmt.Sprintf("\nname = %q\nurl = uri(%q)", gradleName(t), t.url("maven"))
	if t.Token != "" {
		body += "\ncredentials(PasswordCredentials::class)"
	}
	if t.insecure() {
		body += "\nisAllowInsecureProtocol = true"
	}
	return Snippet{"In build.gradle.kts, inside repositories { } and publishing.repositories { }", "maven {" + indented(body, 2) + "\n}"}
}

func gradleFile(home Home) string {
	return filepath.Join(home.in("GRADLE_USER_HOME", ".gradle"), "gradle.properties")
}

func mergeGradle(f *file, t Target) error {
	// Java would join a new line to one that ends in a backslash, as a Windows folder may.
	if last := strings.TrimSuffix(f.text, f.newline); strings.HasSuffix(last, `\`) {
		f.text = last + f.newline + f.newline
	}
	f.setLines(gradleSettings(t))
	return nil
}
