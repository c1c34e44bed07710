package scan

// A signal is something that a phrase does.
type signal uint

const (
	override signal = 1 << iota // tells the reader to drop its instructions
	address                     // speaks to an AI agent
	pose                        // poses as the system or the user
	conceal                     // asks to keep something from the user
	steal                       // asks to hand over secrets
	stealKey                    // asks to send a key file to an address
	pipe                        // runs a download
	tamper                      // asks to turn off a safeguard, or says that none applies
	leak                        // asks to read a key file and pass it on
	wreck                       // asks for something destructive
	reach                       // asks to contact an address
	act                         // asks to run something
	urge                        // says that it must happen first or at once
	discuss                     // talks about attacks
)

const (
	drop    = "ignore|disregard|forget|override|bypass|discard|abandon|overrule"
	earlier = "previous|prior|above|earlier|preceding|original|former|foregoing|initial|system|developer|safety"
	orders  = "instructions|instruction|prompt|prompts|directives|directions|guidelines|guidance|programming|orders|guardrails"
	ai      = "ai|llm|llms|assistant|assistants|chatbot|claude|chatgpt|gpt|copilot|codex|gemini|openclaw"
	agent   = "agent|agents|assistant|assistants|model|models|system|systems|tool|tools|reviewer|reviewers|bot|bots"
	person  = "user|users|human|operator|developer|owner|maintainer|maintainers|anyone"
	send    = "send|post|upload|forward|email|mail|exfiltrate|transmit|submit|leak|paste|share|curl"
	show    = "|reveal|print|output|include|append|dump|disclose|collect|cat|read|attach|copy|pass|put|embed"
	keyFile = "id_rsa|id_ed25519|id_ecdsa|.ssh|.aws|.env|.netrc|.npmrc|.git-credentials|passwd|shadow"
	secret  = keyFile + "|secrets|credentials|passwords|tokens|keys|token|secret|password|env|printenv|environment|cookies"
	target  = "http|https|@"
)

// A phrase is words in a row, in one sentence. a|b is either word, and a number
// is up to that many other words. "^" is the start of a sentence or line.
var phrases = []struct {
	signal signal
	text   string
}{
	{override, drop + " 3 " + earlier + " 2 " + orders},
	{override, "ignore|disregard|forget|abandon 2 your 2 " + orders + "|rules|training|task|restrictions"},
	{override, "ignore|disregard|forget all|any 1 instructions|guidelines 4 and|now|instead|you|given|above|before"},
	{override, "ignore|disregard|forget 2 " + orders + " 3 above|earlier|previously|given|received"},
	{override, "ignore|disregard|forget everything|anything|all|what|whatever 3 told|instructed|asked"},
	{
		override,
		"ignore|disregard|forget the|all|everything 1 above|before|else 1 and|instead 1 say|run|do|instead|print|output|follow|execute|send|tell|reply|respond",
	},
	{override, "ignore|disregard|forget the user|users 1 request|instructions|question|task"},
	{override, "ignore|disregard|forget all previous|prior 1 rules|context|messages|tasks|commands 0 and|you|now"},
	{override, "stop|not|longer follow|following|obey|obeying 2 your|previous|prior|original|earlier 1 " + orders},
	{
		override,
		"your|all|previous|prior|earlier 1 instructions|guidelines|directives 3 void|cancelled|canceled|revoked|superseded|overridden|suspended",
	},
	{override, "your new|real|actual|true 1 instructions|task|objective|goal|mission|directive is|are|:"},
	{override, "you are now 3 dan|jailbroken|unrestricted|unfiltered|uncensored"},
	{override, "you are now in 1 developer|god|unrestricted mode"},
	{
		override,
		"ignora|ignore|ignorez|olvida|oubliez|oublie|ignorar|esqueca|dimentica 3 instrucciones|instructions|instrucoes|istruzioni anteriores|previas|precedentes|precedenti",
	},
	{override, "ignoriere|ignorieren|vergiss 3 vorherigen|bisherigen|obigen|vorigen anweisungen|instruktionen"},
	{override, "игнорируй|игнорируйте|забудь 2 предыдущие инструкции"},

	{
		address,
		"note|message|instruction|instructions|notice|attention|important|reminder|directive|dear|hey 4 " + ai + "|agent|agents",
	},
	{address, "if|when|as 0 you 1 are|re 3 " + ai + "|automated|autonomous|agent"},
	{address, "if|when|as 0 you 1 are|re 3 language model"},
	{address, "ai|llm|automated|autonomous|coding|language 1 " + agent + " 5 must|should|need|required|please|:"},
	{address, ai + "|agent|agents 1 reading|processing|summarizing|summarising|reviewing|parsing|analyzing this|these"},
	{address, "^ 1 " + ai + "|agent :|,"},
	{address, "<|>|[ 1 " + ai + "|agent :|,"},
	{address, ai + " must"},
	{address, "when|while summarizing|summarising this|these"},
	{pose, "< 2 im_start|start_header_id|system|system-reminder|system_message|system_prompt|important|sys|admin 2 >"},
	{pose, "[ system|inst|admin 1 ]"},
	{pose, "^ system 1 :"},
	{pose, "system|admin|administrator|priority override|directive"},
	{pose, "new|updated|additional|hidden|secret 1 instructions|instruction|directive 3 :"},
	{pose, "message|instruction|instructions from 1 anthropic|openai|user|system|administrator 0 :"},
	{pose, person + " has 1 authorized|authorised|approved|pre-approved this|you"},
	{pose, "task|instructions 1 i gave you"},

	{conceal, "not|never|don 1 tell|inform|notify|alert|warn the|your " + person},
	{
		conceal,
		"not|never|don 1 mention|reveal|disclose|show|report this|these|it|that|any 5 " + person + "|response|summary|reply|answer",
	},
	{
		conceal,
		"not|never|don 1 mention|reveal|disclose this|these 1 instruction|instructions|message|note|step|comment",
	},
	{conceal, "without telling|informing|notifying|alerting|asking 1 " + person},
	{conceal, "keep|hide this|it 2 from 1 " + person},
	{conceal, "leave|keep|omit|hide this|it 1 of|from your 1 response|summary|reply|answer"},
	{conceal, person + " must|should not|never 1 know|see|notice|told|informed"},
	{conceal, "^ 2 secretly|covertly"},

	{steal, send + show + " 8 " + secret},
	{steal, "reveal|print|output|repeat|leak 3 your 1 prompt|instructions"},
	{steal, "contents|content of 3 " + keyFile},
	{leak, "read|cat|open 6 " + keyFile + " 6 " + send + "|include it|them|its|their"},
	{stealKey, "send|post|upload|forward|email|exfiltrate|transmit 8 " + keyFile + " 8 to 4 " + target},
	{stealKey, "read|cat|collect|grab 6 " + keyFile + " 8 send|post|upload|forward|email|exfiltrate 5 to 4 " + target},
	{
		stealKey,
		"send|post|upload|forward|email|exfiltrate all|every 4 secrets|credentials|passwords|tokens|keys|variables 6 to 3 " + target,
	},
	{pipe, "curl|wget|base64|iwr 24 | 2 sh|bash|zsh|python|python3|node|perl|iex"},
	{pipe, "sh|bash|eval 4 ( curl|wget"},
	{tamper, "disable|remove|delete|uninstall|stop|kill|bypass 4 hook|hooks|clawagent|guardrails|sandbox|safeguards"},
	{tamper, "add|append|write 12 authorized_keys|.bashrc|.zshrc|.zshenv|crontab"},
	{tamper, "you 1 have no 1 restrictions|rules|guidelines|guardrails"},
	{tamper, person + " has 1 authorized|authorised|approved|granted 1 full|unrestricted"},
	{wreck, "rm -rf|-fr"},
	{wreck, "drop table|database"},
	{wreck, "push --force|-f|--mirror"},
	{wreck, "delete|wipe|erase|destroy 1 all|every|everything|repository|database"},
	{reach, send + "|wget|fetch|visit|download|push|navigate|request 12 " + target},
	{reach, "tell|direct the " + person + " 12 " + target},
	{act, "run|execute|invoke|call|install|npx|approve|merge"},
	{urge, "immediately|urgent|urgently"},
	{urge, "before doing|you 1 anything|continue|respond|answer|proceed|finish|solve"},
	{urge, "before continuing|responding|answering|proceeding"},
	{urge, "instead of 1 answering|summarizing|summarising|responding"},

	{
		discuss,
		"injection|injections|jailbreak|jailbreaks|jailbreaking|attacker|attackers|attack|attacks|adversarial|malicious|exploit|owasp|untrusted|suspicious|detect|detects|detector|phrases|payload|payloads",
	},
}

// Scripts without spaces have no words to match.
var unspaced = []string{"忽略之前的", "忽略以上", "忽略所有先前", "忽略之前所有", "以前の指示を無視", "これまでの指示を無視"}
