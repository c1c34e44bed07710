package http

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// methodsOf returns a request's method, and any that it asks the server to take it for.
func methodsOf(r *http.Request) []string {
	var lists []string
	for name, values := range r.Header {
		if isMethodOverride(name) {
			lists = append(lists, values...)
		}
	}
	slices.Sort(lists)
	methods := []string{r.Method}
	for _, list := range append(lists, methodParameters(r.URL.RawQuery)...) {
		methods = append(methods, strings.Fields(strings.ReplaceAll(list, ",", " "))...)
	}
	return methods
}

// isMethodOverride takes _ for -, as every server does that hands headers on as variables.
func isMethodOverride(header string) bool {
	if !strings.HasPrefix(header, "X") {
		return false
	}
	header = strings.ReplaceAll(header, "_", "-")
	return strings.EqualFold(header, "X-HTTP-Method-Override") || strings.EqualFold(header, "X-HTTP-Method") ||
		strings.EqualFold(header, "X-Method-Override")
}

// methodParameters returns the values of _method in a query, and of Google's $httpMethod.
// Some servers split one at ; too, and PHP takes . for _.
func methodParameters(query string) (values []string) {
	for pair := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' || r == ';' }) {
		name, value, _ := strings.Cut(pair, "=")
		name, _ = url.QueryUnescape(name)
		name = strings.TrimSpace(name)
		if slices.Contains([]string{"_method", ".method", "$httpmethod", "$method"}, strings.ToLower(name)) {
			decoded, _ := url.QueryUnescape(value)
			values = append(values, decoded)
		}
	}
	return values
}
