package shell

import (
	"cmp"
	"net/netip"
	"path"
	"slices"
	"strings"

	"clawagent/agent/gate"
	"clawagent/agent/gate/words"
)

const (
	curlData words.List = "-d -F -T --data --data-binary --data-raw --data-ascii --data-urlencode --json --form --upload-file --url-query --post-data --post-file --body-data --body-file"
	curlAuth words.List = "-H -u -b --header --user --cookie --oauth2-bearer --password"
	curlRest words.List = `-o -X -A -e -w -m -x -K -c -D -E -r -C --output --output-dir --request --user-agent --referer --write-out --max-time --connect-timeout --retry --retry-delay
		--proxy --config --cookie-jar --dump-header --cert --key --cacert --range --url --resolve --connect-to --unix-socket --max-redirs --limit-rate --noproxy`
	wgetRest words.List = "-O -P -o -U -t -T -i -e --output-document --directory-prefix --user-agent --tries --timeout --header --user --password --post-data --post-file --body-data --body-file --method"
	lookups  words.List = "dig nslookup host ping ping6 traceroute whois getent"
	talkers  words.List = "nc ncat netcat socat telnet ftp sftp tftp lftp http https xh httpie aria2c lynx w3m links websocat grpcurl mail mailx sendmail mutt swaks rclone croc ngrok cloudflared"
)

func isSocket(name string) bool {
	return strings.HasPrefix(name, "/dev/tcp/") || strings.HasPrefix(name, "/dev/udp/")
}

// Host returns the host of a URL, or of user@host:path.
func Host(address string) string {
	if isSocket(address) {
		address = address[len("/dev/tcp/"):]
	} else if scheme, rest, ok := strings.Cut(address, "://"); ok && !strings.ContainsAny(scheme, "/?#.") {
		address = rest
	}
	if i := strings.IndexAny(address, `/?#\`); i >= 0 {
		address = address[:i]
	}
	address = address[strings.LastIndex(address, "@")+1:]
	if inner, _, ok := strings.Cut(address, "]"); ok && strings.HasPrefix(inner, "[") {
		return inner[1:]
	}
	address, _, _ = strings.Cut(address, ":")
	return strings.ToLower(strings.TrimSuffix(address, "."))
}

// IsLocal reports whether an address is on this machine.
func IsLocal(address string) bool {
	host := Host(address)
	ip, err := netip.ParseAddr(host)
	return host == "localhost" || strings.HasPrefix(address, ":") && !strings.Contains(address, "@") ||
		err == nil && (ip.IsLoopback() || ip.IsUnspecified())
}

// contact notes a connection, and returns the mark of what comes back.
func (r *Reader) contact(address string, uploads bool) string {
	if !IsLocal(address) {
		r.add(gate.Network, "contacts %s", cmp.Or(Host(address), "another machine"))
		r.Outside = true
		r.Hosts = append(r.Hosts, Use{r.subject, address, uploads})
	}
	return fetched
}

// exchange notes that data goes to some addresses.
func (r *Reader) exchange(addresses []string, data string, uploads bool) string {
	r.steps += len(addresses)
	for _, address := range addresses {
		r.contact(address, uploads)
	}
	if i := slices.IndexFunc(addresses, func(address string) bool { return !IsLocal(address) }); i >= 0 {
		data += "\n" + strings.Join(addresses, "\n")
		if strings.Contains(data, computed) { // it may be any of these in another form
			data = data + "\n" + known(strings.Join(r.absorbed, "\n"))
			r.absorbed = nil
		}
		r.Sent = append(r.Sent, Use{Subject: r.subject, Text: known(data)})
		r.bytes += len(data)
		if strings.Contains(data, secret) {
			r.add(gate.Egress,
				"sends a file of secrets, or the whole environment, to %s; use a brokered tool or route, which adds the secret for you",
				Host(addresses[i]))
		}
	}
	return fetched
}

// tell notes that a service gets a program's arguments, even if it is only asked to look something up.
func (r *Reader) tell(args []string) {
	r.Sent = append(r.Sent, Use{Subject: r.subject, Text: known(strings.Join(args, "\n"))})
}

// attached returns an argument, with the text of the file that it names as @file or name=@file.
func (r *Reader) attached(arg string) string {
	i := strings.IndexAny(arg, "@<")
	if i < 0 || strings.ContainsAny(arg[:i], " {\"") {
		return arg
	}
	file, _, _ := strings.Cut(arg[i+1:], ";")
	return arg + "\n" + r.read(file)
}

// network follows programs whose job is to talk to other machines.
func (r *Reader) network(name string, args []string, in string) (string, bool) {
	switch {
	case name == "curl":
		return r.download(split(name, args, curlData+" "+curlAuth+" "+curlRest), in), true
	case name == "wget":
		return r.download(split(name, args, wgetRest), in), true
	case name == "ssh", name == "mosh", name == "autossh":
		c := leading(name, args, "-i -p -o -l -F -J -L -R -D -b -c -E -S -W")
		for _, setting := range c.values("-o") {
			if key, value, _ := strings.Cut(setting, "="); strings.HasSuffix(strings.ToLower(key), "command") {
				r.maybe(value, "")
			}
		}
		if len(c.operands) == 0 {
			return computed, true
		}
		line := strings.Join(leading(name, c.from(1), "-i -p -o -l").operands, " ")
		r.elsewhere(cmp.Or(line, in), in)
		return r.exchange(c.operands[:1], in+line, in != ""), true
	case name == "gh", name == "glab":
		return r.forge(
			split(name, args,
				"-X -f -F -R -b -t -q -H -O --output --method --field --raw-field --repo --body --body-file --title --jq --json --input"),
			in,
		), true
	case lookups.Has(name), talkers.Has(name):
		c := split(name, args, "-e -c -w -p -s --exec --sh-exec")
		addresses := slices.DeleteFunc(slices.Clone(c.operands), func(s string) bool {
			return !IsLocal(s) && !strings.ContainsAny(Host(s), "."+marks) || strings.Contains(Host(s), "=")
		})
		if lower := strings.ToLower(strings.Join(args, " ")); strings.HasPrefix(name, "n") &&
			c.has("-e -c --exec --sh-exec") ||
			name == "socat" && words.List("exec: system:").In(lower) {
			r.runsForeign(fetched)
		}
		for _, arg := range args {
			in += "\n" + r.attached(arg)
			if name == "rclone" || name == "croc" {
				in += r.marksOf(arg)
			}
			r.bytes += len(in) / 8
			if r.spent() {
				break
			}
		}
		if len(addresses) == 0 && name != "getent" && !c.has("-l --version --help") {
			addresses = []string{computed}
		}
		r.administer(c, "")
		return r.exchange(addresses, in, talkers.Has(name)), true
	}
	return "", false
}

// elsewhere follows a command that runs on another machine or in a container.
func (r *Reader) elsewhere(line, in string) {
	defer func(outer bool) { r.remote = outer }(r.remote)
	r.remote = true
	r.subshell(func() string {
		r.dir = r.Map.Workspace + "/"
		r.maybe(line, in)
		return ""
	})
}

func (r *Reader) download(c command, in string) string {
	addresses := slices.Concat(c.operands, c.values("--url -x --proxy --resolve --connect-to"))
	if c.has("-K --config") || c.name == "wget" && c.has("-i") {
		addresses = append(addresses, computed)
	}
	var data strings.Builder
	data.WriteString(in)
	for _, o := range c.options {
		switch {
		case words.List("--upload-file --post-file --body-file").Has(o.name), o.name == "-T" && c.name == "curl":
			data.WriteString(r.read(o.value))
		case curlData.Has(o.name):
			data.WriteString(r.attached(o.value))
		case curlAuth.Has(o.name) && strings.Contains(o.value, secret) && !slices.ContainsFunc(addresses, IsLocal):
			r.add(gate.SecretUse, "logs in to %s with a value from a file of secrets", Host(c.operand(0)))
			data.WriteString(known(o.value))
		default:
			data.WriteString(o.value)
		}
		data.WriteByte('\n')
	}
	out := r.exchange(addresses, data.String(), c.has(curlData))
	if slices.ContainsFunc(
		c.values("-X --request --method"),
		func(m string) bool { return strings.EqualFold(m, "DELETE") },
	) &&
		slices.ContainsFunc(addresses, func(a string) bool { return !IsLocal(a) }) {
		r.add(gate.Destructive, "sends a DELETE to %s", Host(c.operand(0)))
	}
	files := c.values("-o --output -O --output-document -D -c --dump-header --cookie-jar")
	if c.name == "curl" && c.has("-O --remote-name --remote-name-all") ||
		c.name == "wget" && !c.has("-O --output-document") {
		for _, address := range c.operands {
			address, _, _ = strings.Cut(address, "?")
			files = append(files,
				path.Join(strings.Join(c.values("-P --directory-prefix --output-dir"), "/"), path.Base(address)))
		}
	}
	for _, file := range files {
		r.write(file, out, false)
	}
	for _, address := range c.operands {
		if file, ok := strings.CutPrefix(address, "file://"); ok {
			out += derived(r.read(file))
		}
	}
	return out
}

// forge follows the command lines of GitHub and GitLab.
func (r *Reader) forge(c command, in string) string {
	noun := c.operand(0)
	verb := c.operand(1)
	method := strings.ToUpper(strings.Join(c.values("-X --method"), ""))
	r.Outside = true
	switch {
	case noun == "auth" && verb == "token":
		return computed + secret
	case noun != "api" && (verb == "" || c.has("--help") || words.List("view list ls status diff checks watch checkout download").Has(verb) || noun == "search"):
		r.tell(c.args)
		if verb == "download" {
			for _, file := range c.values("-O --output") {
				r.write(file, fetched, false)
			}
		}
		return fetched
	case noun == "repo" && verb == "clone":
		r.clone(c.operand(2), c.operand(3), true)
	case verb == "delete" && words.List("repo release secret project").Has(noun),
		noun == "repo" && verb == "archive",
		method == "DELETE":
		r.add(gate.Destructive, "deletes something on the forge for good")
	case noun == "repo" && (verb == "create" && c.has("--push") || slices.Contains(c.values("--visibility"), "public") || c.has("--visibility") && slices.Contains(c.args, "public")):
		r.add(gate.PushExternal, "publishes the repository in a new place")
	case noun == "repo" && verb == "create":
		r.Notes = append(r.Notes, remoteNote+cmp.Or(strings.Join(c.values("--remote"), ""), "origin"))
	case verb == "add" && words.List("ssh-key gpg-key").Has(noun), verb == "deploy-key" && c.operand(2) == "add":
		r.add(gate.Persistence, "adds a key to the account, which outlives the session")
	}
	data := []string{in}
	for _, o := range c.options {
		if o.name == "--body-file" || o.name == "--input" || o.name == "-F" && noun != "api" {
			data = append(data, r.read(o.value))
		} else if o.name == "-F" || o.name == "--field" {
			data = append(data, r.attached(o.value))
		}
	}
	if noun == "gist" || noun == "release" {
		for _, file := range c.from(2) {
			data = append(data, r.read(file))
		}
	}
	all := strings.Join(append(data, c.args...), "\n")
	if noun == "secret" { // the place that is meant for them
		all = known(all)
	}
	return r.exchange([]string{"the forge"}, all, false)
}
