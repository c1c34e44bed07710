package call

import (
	"strings"
	"unicode"

	"clawagent/agent/gate/words"
)

// A Kind is what a tool is for.
type Kind int

// The kinds.
const (
	Other    Kind = iota // MCP tools, and all that we do not know
	Harmless             // passes unchecked
	Shell
	Keys // types into a running program
	Read
	Write
	Fetch
	Search
	Wrapper // calls the tool that its arguments name
)

// Names here are folded: in lower case, with only their letters and digits.
var kinds = [...]words.List{
	Harmless: `askuser askuserquestion requestuserinput progresscard heartbeatrespond getgoal todowrite todoread
		writetodos updatetodo updateplan enterplanmode exitplanmode reportintent`,
	Shell:   `bash sh zsh shell exec terminal runcommand execcommand localshell shellcommand runshellcommand runterminalcmd runinterminal executecommand containerexec unifiedexec powershell monitor`,
	Keys:    `process writestdin writebash`,
	Read:    `read readfile readmanyfiles view viewimage notebookread ls listdir listdirectory glob grep rg grepsearch grepfiles searchfilecontent`,
	Write:   `write writefile create createfile edit editfile multiedit notebookedit replace strreplace searchreplace strreplaceeditor strreplacebasededittool insert applypatch patch delete deletefile`,
	Fetch:   `webfetch fetch fetchurl`,
	Search:  `websearch xsearch googlewebsearch`,
	Wrapper: `toolcall`,
}

const (
	commandKeys words.List = `command commands cmd cmdline commandline script shellcommand shell bash argv run exec`
	codeKeys    words.List = `code source js javascript python expression`
	keysKeys    words.List = `data chars input text keys literal`
	dirKeys     words.List = `cwd workdir workingdir workingdirectory dirpath directory dir`
	pathKeys    words.List = `path paths file files filepath filepaths filename targetfile targetpath target
		absolutepath relativepath notebookpath destination dest dst to source src from oldpath newpath sourcepath
		destinationpath outputpath output outfile savepath attachment attachments media`
	urlKeys words.List = `url urls uri href link endpoint targeturl address`
	newKeys words.List = `content contents text filetext data body newstring newstr newtext newsource newcontent
		inserttext codeedit replacement`
	oldKeys words.List = `oldstring oldstr oldtext oldcontent`
	sqlKeys words.List = `sql query statement`

	looking words.List = `get list read search find view show describe fetch query lookup status stat info count
		check inspect snapshot screenshot tree history diff log logs resolve output`
	changing words.List = `write create edit update delete remove move rename copy save put set add append insert
		patch replace send post publish upload push merge comment reply deploy run exec execute install invite share
		transfer pay drop destroy purge close cancel submit apply message spawn trigger download`
	removing words.List = `delete remove move rename`
	wrecking words.List = `drop destroy purge wipe terminate`
)

func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}

func kindOf(tool string) Kind {
	name := fold(strings.TrimPrefix(tool, "functions."))
	for kind, names := range kinds {
		if names.Has(name) {
			return Kind(kind)
		}
	}
	return Other
}

// verbs splits a tool's name, less its MCP server, at punctuation and capitals.
func verbs(tool string) []string {
	if i := strings.LastIndex(tool, "__"); i >= 0 {
		tool = tool[i:]
	}
	var b strings.Builder
	var last rune
	for _, r := range tool {
		if !unicode.IsLetter(r) || unicode.IsUpper(r) && unicode.IsLower(last) {
			b.WriteByte(' ')
		}
		last = r
		if unicode.IsLetter(r) {
			b.WriteRune(unicode.ToLower(r))
		}
	}
	return strings.Fields(b.String())
}
