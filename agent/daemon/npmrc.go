package daemon

import (
	"strings"

	"clawagent/agent/config"
	"clawagent/proto"
)

// addNpmrc repeats, in a file, the variables that give npm a registry's login. Their names hold slashes, so
// dash drops them from what `npm run` starts. They hold only placeholders.
func (a *attachment) addNpmrc(env map[string]string, dir string) error {
	var text strings.Builder
	for _, name := range config.Names(env) {
		if key, ok := strings.CutPrefix(name, "npm_config_//"); ok {
			text.WriteString("//" + key + "=" + env[name] + "\n")
		}
	}
	if text.Len() == 0 {
		return nil
	}
	file, err := proto.Seal("npmrc", strings.NewReader(text.String()))
	if err != nil {
		return err
	}
	a.closers = append(a.closers, func() { _ = file.Close() })
	a.layout.Files = append(a.layout.Files, "npmrc")
	a.contents = append(a.contents, file)
	env["npm_config_globalconfig"] = dir + "/npmrc"
	return nil
}
