package main

import (
	"os"
	"path/filepath"

	"clawagent/proto"
	"clawagent/sandbox/shim"
	"clawagent/sandbox/stage"
)

// runTool also works where the caller has stripped the session's variables, as MCP clients
// do. The socket lies beside the folder of shims, which the caller has run us from.
func runTool(tool string, args []string) (int, error) {
	for _, dir := range append([]string{filepath.Dir(os.Args[0])}, filepath.SplitList(os.Getenv("PATH"))...) {
		if os.Getenv(proto.EnvSocket) != "" {
			break
		}
		if socket := stage.SocketBeside(dir); socket != "" {
			_ = os.Setenv(proto.EnvSocket, socket)
		}
	}
	return shim.Exec(tool, args)
}
