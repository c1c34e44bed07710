package rule

import (
	"slices"
	"strconv"
	"strings"
)

// PathReadings returns the paths that servers may take a request's path for.
// The normal ones are decoded, with their dot segments and repeated slashes resolved.
func PathReadings(sent string) (normal, all []string) {
	normal = []string{sent}
	all = []string{sent}
	if strings.ContainsAny(sent, `%\;`) || strings.Contains(sent, "//") || strings.Contains(sent, "/.") {
		// A server that splits the path first takes %2F for part of a name.
		split := vary([]string{strings.NewReplacer("%2e", ".", "%2E", ".").Replace(sent)}, dropParameters, dropDots)
		decoded := vary(each(split, unescapePath), unescapePath, forwardSlashes, cutAtNUL, dropParameters, dropDots)
		normal = each(slices.Concat(each(decoded, cleanPath), each(each(split, cleanPath), unescapePath)), mergeSlashes)
		opaque := each(each(vary(split, cleanPath), strings.NewReplacer("%2f", "%252F", "%2F", "%252F").Replace),
			unescapePath)
		all = vary(slices.Concat(normal, decoded, opaque), mergeSlashes)
	}
	return normal, vary(all, func(p string) string { return strings.TrimSuffix(p, "/") })
}

// each applies a step to every path.
func each(paths []string, step func(string) string) (results []string) {
	for _, p := range paths {
		p = step(p)
		if !slices.Contains(results, p) {
			results = append(results, p)
		}
	}
	return results
}

// vary returns the paths with every choice of the steps applied, in order.
func vary(paths []string, steps ...func(string) string) []string {
	for _, step := range steps {
		for _, p := range paths {
			p = step(p)
			if !slices.Contains(paths, p) {
				paths = append(slices.Clip(paths), p)
			}
		}
	}
	return paths
}

// unescapePath decodes each valid escape, and leaves the others as they are.
func unescapePath(p string) string {
	var b strings.Builder
	for i := 0; i < len(p); i++ {
		c := p[i]
		if c == '%' && i+2 < len(p) {
			if n, err := strconv.ParseUint(p[i+1:i+3], 16, 8); err == nil {
				c = byte(n)
				i += 2
			}
		}
		b.WriteByte(c)
	}
	return b.String()
}

func forwardSlashes(p string) string { return strings.ReplaceAll(p, `\`, "/") }

func cutAtNUL(p string) string {
	p, _, _ = strings.Cut(p, "\x00")
	return p
}

// dropParameters reads /a;x/b as /a/b, as Java's servers do.
func dropParameters(p string) string {
	segments := strings.Split(p, "/")
	for i := range segments {
		segments[i], _, _ = strings.Cut(segments[i], ";")
	}
	return strings.Join(segments, "/")
}

// dropDots resolves dot segments as RFC 3986 does, where an empty segment counts as one.
func dropDots(p string) string {
	var kept []string
	var segment string
	for segment = range strings.SplitSeq(strings.TrimPrefix(p, "/"), "/") {
		if segment == ".." {
			kept = kept[:max(len(kept)-1, 0)]
		} else if segment != "." {
			kept = append(kept, segment)
		}
	}
	if segment == "." || segment == ".." {
		kept = append(kept, "")
	}
	return "/" + strings.Join(kept, "/")
}

func mergeSlashes(p string) string {
	for strings.Contains(p, "//") {
		p = strings.ReplaceAll(p, "//", "/")
	}
	return p
}

func cleanPath(p string) string { return dropDots(mergeSlashes(p)) }
