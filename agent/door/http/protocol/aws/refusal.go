package aws

import (
	"encoding/json"
	"html"
	"net/http"
	"strings"

	"clawagent/agent/door/http/protocol"
)

// refusal words an error as the service would, so that the SDKs print it.
func refusal(service string, request http.Header) func(int, string) protocol.Reply {
	isForm := strings.Contains(request.Get("Content-Type"), "x-www-form-urlencoded")
	return func(status int, message string) protocol.Reply {
		code := "AccessDenied"
		if status != http.StatusForbidden {
			code = "ProxyError"
		}
		text := "<Error><Code>" + code + "</Code><Message>" + html.EscapeString(message) + "</Message></Error>"
		switch {
		case IsS3(service):
		case service == "ec2":
			text = "<Response><Errors>" + text + "</Errors></Response>"
		case isForm || service == "route53" || service == "cloudfront":
			text = "<ErrorResponse>" + text + "</ErrorResponse>"
		default:
			body, _ := json.Marshal(map[string]string{"__type": code, "code": code, "message": message})
			return protocol.Reply{Status: status, ContentType: "application/json", Body: body}
		}
		return protocol.Reply{Status: status, ContentType: "application/xml", Body: []byte(text)}
	}
}
