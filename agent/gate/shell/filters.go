package shell

import (
	"path"
	"strings"

	"clawagent/agent/gate/paths"
	"clawagent/agent/gate/words"
)

const (
	// listers look at names and sizes, never inside.
	listers words.List = "ls ll dir tree stat file du df wc lsattr getfacl namei md5sum sha1sum sha256sum sha512sum shasum cksum b2sum eza exa fd lsof date seq"
	viewers words.List = `cat head tail less more bat batcat nl tac strings od hexdump diff cmp comm column cut paste join sort uniq fold fmt expand tr rev iconv
		base64 base32 basenc xxd uudecode gzip gunzip zcat bzip2 bunzip2 bzcat xz unxz xzcat zstd zstdcat json.tool jsonlint yamllint shellcheck pv`
	searchers words.List = "grep egrep fgrep zgrep rg ag ack jq yq gojq sed awk gawk mawk"
)

// filter follows programs that read files and print.
func (r *Reader) filter(name string, args []string, in string) (string, bool) {
	if listers.Has(name) {
		return computed, true
	} else if !viewers.Has(name) && !searchers.Has(name) {
		return "", false
	}
	var valued words.List
	if searchers.Has(name) {
		valued = "-e -f -A -B -C -g -t --regexp --expression --file --glob --include --exclude --exclude-dir"
	} else if name == "sort" || name == "iconv" || name == "uudecode" {
		valued = "-o --output"
	}
	if name == "jq" || name == "yq" {
		valued = "-f"
	} else if strings.HasSuffix(name, "awk") {
		valued = "-f -v -F -i"
	}
	c := split(name, args, valued)
	files := c.operands
	program := strings.Join(c.values("-e --expression"), "\n")
	if searchers.Has(name) && !c.has(valued[:2]+" -f --regexp --expression --file") && len(files) > 0 {
		program = files[0]
		files = files[1:]
	}
	if name == "sed" || strings.HasSuffix(name, "awk") {
		r.runsFiles(c.values("-f --file"), in)
	} else if name == "tr" {
		files = nil
	}
	data := in
	for _, file := range files {
		data += r.read(file)
		r.bytes += len(data) / 8
		if c.has("-i --in-place --inplace") && words.List("sed yq awk gawk").Has(name) {
			r.change(file, paths.Write, Change{New: sedText(program, false), Old: sedText(program, true)})
		}
	}
	out := derived(data)
	r.absorbed = append(r.absorbed, data)
	if namesUs([]string{program}) && !c.has("-v") {
		out += daemon
	}
	switch {
	case words.List("cat head tail pv").Has(name):
		return data, true
	case decoder(c, program):
		out += decoded
	case strings.HasSuffix(name, "awk") && (strings.Contains(program, "system(") || strings.Contains(program, `| "`) || strings.Contains(program, `|"`)):
		r.code(program+" system", "")
		if foreign(data) {
			r.runsForeign(data)
		}
	case name == "sed" && (program == "e" || strings.HasSuffix(program, "/e")):
		r.script(derived(data), "")
	}
	outputs := c.values("-o --output")
	if _, file, ok := strings.Cut(program, `> "`); ok && strings.HasSuffix(name, "awk") {
		file, _, _ = strings.Cut(file, `"`)
		outputs = append(outputs, file)
	} else if _, file, ok := strings.Cut("/"+program, "/w "); ok && name == "sed" {
		outputs = append(outputs, file)
	}
	switch {
	case (name == "xxd" || name == "uniq") && len(files) == 2 && !c.has("-c -l -s -f -g -w"):
		outputs = files[1:]
	case words.List("gunzip bunzip2 unxz").Has(name) && !c.has("-c") && len(files) == 1:
		outputs = []string{strings.TrimSuffix(files[0], path.Ext(files[0]))}
	case words.List("gzip bzip2 xz").Has(name) && !c.has("-c -k -l -t"):
		r.removeAll(files, false)
	}
	for _, file := range outputs {
		r.write(file, out, false)
	}
	return out, true
}

// sedText returns what an s/old/new/ takes out or puts in.
func sedText(program string, old bool) string {
	if len(program) > 2 && program[0] == 's' {
		before, after, _ := strings.Cut(program[2:], program[1:2])
		program = after
		if old {
			return strings.ReplaceAll(before, `\`, "")
		}
	} else if old {
		return ""
	}
	return program
}

func decoder(c command, program string) bool {
	switch c.name {
	case "base64", "base32", "basenc", "gzip", "bzip2", "xz", "zstd":
		return c.has("-d -D --decode --decod --deco --dec --de --d --decompress")
	case "xxd":
		return c.has("-r")
	case "tr":
		return len(c.operands) == 2 && strings.Contains(c.operands[1], "-")
	case "jq", "gojq":
		return strings.Contains(program, "@base64d")
	}
	return words.List("rev uudecode gunzip zcat bunzip2 bzcat unxz xzcat zstdcat").Has(c.name)
}
