package std

import (
	"github.com/nlnwa/whatwg-url/url"

	"croft/internal/apierror"
)

// linkResolver makes links absolute. Without a base it returns them unchanged.
type linkResolver struct{ base *url.Url }

func newLinkResolver(address string) (linkResolver, error) {
	if address == "" {
		return linkResolver{}, nil
	}
	base, err := url.Parse(address)
	if err != nil {
		return linkResolver{}, apierror.Invalid("the option url must be an absolute URL, not %.200q", address)
	}
	return linkResolver{base}, nil
}

// withBase applies a document's own base URL.
func (l linkResolver) withBase(address string) linkResolver {
	if inner, err := newLinkResolver(l.resolve(address)); err == nil && inner.base != nil {
		return inner
	}
	return l
}

func (l linkResolver) resolve(link string) string {
	if l.base == nil || link == "" {
		return link
	}
	resolved, err := l.base.Parse(link)
	if err != nil {
		return link // as a browser does
	}
	return resolved.Href(false)
}
