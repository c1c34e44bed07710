// Package kubernetes finds the verb, namespace and resource of a request as the API server does.
package kubernetes

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"clawagent/agent/door/http/protocol"
	"clawagent/agent/policy/rule"
)

const noNamespace = "-"

var verbs = map[string]string{
	http.MethodGet:    "get",
	http.MethodHead:   "get",
	http.MethodPost:   "create",
	http.MethodPut:    "update",
	http.MethodPatch:  "patch",
	http.MethodDelete: "delete",
}

// discovery holds the first segments of the paths that describe the server, and nothing that it stores.
var discovery = []string{"", "api", "apis", "version", "openapi", "healthz", "livez", "readyz"}

// connections are the subresources that run a command or reach a port, whatever the method.
var connections = []string{"exec", "attach", "portforward", "proxy"}

// clusterScoped are the built-in resources that lie in no namespace. To list any other with none is to list all.
var clusterScoped = strings.Fields(`apiservices certificatesigningrequests clusterrolebindings clusterroles
	clustertrustbundles componentstatuses csidrivers csinodes customresourcedefinitions deviceclasses flowschemas
	ingressclasses ipaddresses mutatingadmissionpolicies mutatingadmissionpolicybindings mutatingwebhookconfigurations
	namespaces nodes persistentvolumes priorityclasses prioritylevelconfigurations resourceslices runtimeclasses
	servicecidrs storageclasses validatingadmissionpolicies validatingadmissionpolicybindings
	validatingwebhookconfigurations volumeattachments volumeattributesclasses`)

// Read implements protocol.Reader.
func Read(r *protocol.Request) (protocol.Reading, error) {
	// With these, the session could act as any user that the credential may stand in for.
	for name := range r.Header {
		if strings.HasPrefix(name, "Impersonate-") {
			delete(r.Header, name)
		}
	}
	reading := protocol.Reading{Refusal: refusal}
	paths := r.Paths()
	if len(paths) > 1 {
		return reading, protocol.ErrAmbiguousPath
	}
	var err error
	reading.Ops, err = operations(r.Methods[0], paths[0], r.Query)
	return reading, err
}

func operations(method, path, query string) ([]rule.Op, error) {
	verb := verbs[method]
	if verb == "" {
		return nil, fmt.Errorf("the Kubernetes API has no verb for the method %.20q; use kubectl or its libraries", method)
	}
	parts := strings.Split(strings.Trim(path, "/"), "/")
	switch {
	case parts[0] == "api" && len(parts) > 2:
		return resource(verb, parts[2:], query)
	case parts[0] == "apis" && len(parts) > 3:
		return resource(verb, parts[3:], query)
	case verb == "get" && slices.Contains(discovery, parts[0]):
		return nil, nil
	case slices.Contains(parts[1:], "api") || slices.Contains(parts[1:], "apis"):
		return nil, errors.New("rules cannot judge a Kubernetes API that is served below a path; use the server's own address")
	}
	return []rule.Op{{Verb: verb, Object: noNamespace + "/" + strings.Join(parts, "/")}}, nil
}

// resource takes the segments that follow the API's version.
func resource(verb string, parts []string, query string) ([]rule.Op, error) {
	// An older form has these two verbs in the path.
	var prefix string
	if parts[0] == "watch" || parts[0] == "proxy" {
		prefix = parts[0]
		parts = parts[1:]
		if len(parts) == 0 {
			return nil, fmt.Errorf("the path names nothing to %s; add a resource", prefix)
		}
	}
	namespace := noNamespace
	if parts[0] == "namespaces" && len(parts) > 1 {
		namespace = parts[1]
		if len(parts) > 2 && parts[2] != "status" && parts[2] != "finalize" {
			parts = parts[2:]
		}
	}
	var subresource string
	if prefix == "proxy" {
		subresource = prefix
	} else if len(parts) > 2 {
		subresource = parts[2]
	}
	op := rule.Op{Verb: verb, Object: namespace + "/" + parts[0]}
	if subresource != "" {
		op.Object += "/" + subresource
	}
	collection := len(parts) == 1
	switch {
	case slices.Contains(connections, subresource):
		op.Verb = "create"
	case prefix == "watch", collection && verb == "get" && watches(query):
		op.Verb = "watch"
	case collection && verb == "get":
		op.Verb = "list"
	case collection && verb == "delete":
		op.Verb = "deletecollection"
	}
	op.Includes = includes[op.Verb]
	op.Spans = collection && namespace == noNamespace && op.Verb != "create" && !slices.Contains(clusterScoped, parts[0])
	return []rule.Op{op}, nil
}

// includes makes a rule against deleting hold for deleting all at once.
var includes = map[string]string{"deletecollection": "delete"}

func watches(query string) bool {
	values, _ := url.ParseQuery(query) // like the server, go by the pairs that can be read
	given := values["watch"]
	return len(given) > 0 && given[0] != "0" && !strings.EqualFold(given[0], "false")
}

// refusal returns a Status, which is what kubectl prints.
func refusal(code int, message string) protocol.Reply {
	body, _ := json.Marshal(struct {
		Kind       string `json:"kind"`
		APIVersion string `json:"apiVersion"`
		Status     string `json:"status"`
		Message    string `json:"message"`
		Reason     string `json:"reason"`
		Code       int    `json:"code"`
	}{"Status", "v1", "Failure", message, strings.ReplaceAll(http.StatusText(code), " ", ""), code})
	return protocol.Reply{Status: code, ContentType: "application/json", Body: body}
}
