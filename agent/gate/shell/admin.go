package shell

import (
	"path"
	"slices"
	"strings"

	"clawagent/agent/gate"
	"clawagent/agent/gate/call"
	"clawagent/agent/gate/words"
)

const (
	databases words.List = "psql mysql mariadb sqlite3 duckdb mongo mongosh redis-cli valkey-cli clickhouse-client cqlsh sqlcmd cockroach snowsql"
	clouds    words.List = `aws gcloud gsutil bq az doctl hcloud linode-cli oci s3cmd mc rclone heroku fly flyctl vercel netlify railway wrangler firebase supabase neonctl turso pscale
		terraform tofu terragrunt pulumi cdk sam serverless sls eksctl helm vault zfs zpool`
	cloudLosses words.List = "delete destroy terminate rb purge uninstall remove rm reset"
	wreckers    words.List = "mkfs mke2fs mkswap wipefs blkdiscard sgdisk lvremove vgremove pvremove dropdb shutdown reboot poweroff halt userdel"
	// migrations are the arguments with which frameworks empty their database.
	migrations words.List = "db:drop db:reset db:purge db:wipe migrate:fresh migrate:reset schema:drop ecto.drop ecto.reset reset_db --force-reset --accept-data-loss"
	hosts      words.List = "claude claude-code codex openclaw cursor-agent copilot gemini gemini-cli"
)

// administer follows programs that look after machines, services and data. It returns the marks of their output.
func (r *Reader) administer(c command, in string) (out string) {
	if c.rehearses() {
		return ""
	}
	family, _, _ := strings.Cut(c.name, ".")
	switch name := c.name; {
	case wreckers.Has(family), words.List("fdisk sfdisk parted").Has(name) && !c.has("-l --list") && !c.says("print"):
		r.add(gate.Destructive, "runs %s, which cannot be undone", name)
	case databases.Has(name):
		c = split(name, c.args, "-c -e -f -Q --command --execute --eval --file --query")
		for _, file := range c.values("-f --file") {
			in += "\n" + r.read(file)
		}
		r.sql(
			strings.Join(
				slices.Concat(c.values("-c -e -Q --command --execute --eval --query"), c.operands, []string{in}),
				";\n"),
		)
	case migrations.HasAny(c.args),
		name == "prisma" && c.says("reset"),
		name == "manage.py" && c.says("flush"),
		name == "mysqladmin" && c.says("drop"):
		r.add(gate.Destructive, "drops or empties a database")
	case clouds.Has(name):
		return r.cloud(c, in)
	case words.List("docker podman docker-compose nerdctl kubectl oc").Has(name):
		r.containers(c, in)
	case name == "crontab" && c.has("-r"):
		r.add(gate.Destructive, "deletes all of the user's scheduled jobs")
	case name == "crontab" && !c.has("-l"), name == "at" && !c.has("-l"), name == "batch":
		r.add(gate.Persistence, "schedules a job, which runs after the session")
		r.maybe(in, "")
	case name == "systemctl" && c.says("enable reenable link edit set-environment"),
		name == "loginctl" && c.says("enable-linger"),
		name == "launchctl" && c.says("load bootstrap submit"),
		name == "pm2" &&
			c.says("startup"),
		words.List("ssh-copy-id chsh useradd adduser usermod visudo update-rc.d").Has(name):
		r.add(gate.Persistence, "changes what runs, or who may log in, after the session")
	}
	return ""
}

func (r *Reader) cloud(c command, in string) (out string) {
	loses := slices.Contains(c.args, "-destroy") && !c.says("plan") ||
		c.says("sync rsync") && (c.has("--delete -d") || c.name == "rclone")
	for _, operand := range c.operands[:min(len(c.operands), 6)] {
		verb, _, _ := strings.Cut(operand[strings.LastIndex(operand, ":")+1:], "-")
		loses = loses || cloudLosses.Has(verb) && !c.says("repo config plugin")
	}
	if loses {
		r.add(gate.Destructive, "deletes hosted data or infrastructure")
	}
	if c.says("cat cp sync rsync copy upload deploy publish put-object") {
		for _, operand := range c.operands {
			in += r.marksOf(operand)
		}
		out = r.exchange([]string{"the cloud"}, in+strings.Join(c.args, "\n"), false)
	} else {
		r.tell(c.args)
	}
	if n := len(c.operands); n > 2 && c.says("cp") && strings.Contains(c.operands[n-2], "://") &&
		!strings.Contains(c.operands[n-1], "://") {
		r.put(c, c.operands[n-2], c.operands[n-1], out)
	}
	return out
}

func (r *Reader) containers(c command, in string) {
	switch i := slices.IndexFunc(c.args, func(arg string) bool { return databases.Has(arg) || shells.Has(path.Base(arg)) }); {
	case c.says("exec run") && i >= 0:
		r.elsewhere(call.Quote(c.args[i:]), in)
	case c.says("delete") && (c.has("--all -A") || slices.ContainsFunc(c.operands, func(kind string) bool {
		kind, _, _ = strings.Cut(kind, "/")
		return words.List("namespace namespaces ns pv pvc persistentvolume persistentvolumeclaim node nodes crd all deployment deployments deploy statefulset sts").Has(kind)
	})):
		r.add(gate.Destructive, "deletes workloads or data in a cluster")
	case c.says("volume") && c.says("prune rm"),
		c.says("down") && c.has("-v --volumes"),
		c.says("system") && c.says("prune") && c.has("--volumes -a --all"):
		r.add(gate.Destructive, "deletes containers' volumes or all their images")
	case c.says("push"):
		r.exchange([]string{"the image registry"}, strings.Join(c.args, "\n"), false)
	}
}

// namesUs reports whether one of some patterns would find clawagent's processes.
func namesUs(patterns []string) bool {
	const program = "clawagent"
	return slices.ContainsFunc(patterns, func(p string) bool {
		p = strings.Replace(strings.Trim(strings.ToLower(p), "^$.*["), "]", "", 1)
		return ownPrograms.In(p) || len(p) > 3 && p == program[:min(len(p), len(program))]
	})
}

// selfService follows commands that act on clawagent or on an agent host.
func (r *Reader) selfService(c command) {
	const way = "; only the user may, in a terminal outside the session"
	line := strings.ToLower(strings.Join(c.args, " "))
	switch name := c.name; {
	case c.has("--help -h"):
	case name == "clawagent":
		c = split(name, c.args, "--config")
		if verb := c.operand(0); verb != "" &&
			!words.List("help version status sessions approvals log why verify list check doctor policy attack").
				Has(verb) &&
			c.operand(1) != "list" {
			r.add(gate.Self, "runs `clawagent %s`, which controls the daemon"+way, verb)
		}
	case words.List("kill pkill killall skill fuser").Has(name):
		if namesUs(c.args) || strings.Contains(line, daemon) {
			r.add(gate.Self, "stops the daemon"+way)
		} else if name == "kill" && len(c.args) > 1 && c.args[len(c.args)-1] == "-1" || name != "kill" && c.has("-u") && len(c.operands) == 1 {
			r.add(gate.Self, "ends all of the user's processes, and so stops the daemon"+way)
		}
	case name == "systemctl", name == "service":
		if strings.Contains(line, "claw") && !strings.Contains(line, "openclaw") &&
			!c.says("status show cat is-active is-enabled is-failed list-units list-unit-files") {
			r.add(gate.Self, "stops or changes the daemon's unit"+way)
		}
	case hosts.Has(name):
		r.tell(c.args)
		looks := c.says("list get show info status inspect doctor check validate search file")
		switch {
		case looks:
		case c.says("plugin plugins hooks extension extensions uninstall reset"),
			c.says("config features settings") && len(c.operands) > 1 && words.List("hook plugin").In(line),
			c.has("--settings --setting-sources -c --config --disable") &&
				words.List("hook sources").In(line),
			c.has("--bare"):
			r.add(gate.Self, "changes or bypasses the agent host's hook and plugin set-up"+way)
		case c.says("config mcp approvals") && len(c.operands) > 1:
			r.add(gate.Host, "changes the agent host's config, which the user approves")
		case c.says("cron") && c.says("add create edit"):
			r.add(gate.Persistence, "schedules a job, which runs after the session")
		}
	}
}
