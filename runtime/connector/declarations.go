package connector

import (
	"fmt"
	"slices"
	"strings"

	"croft/oauth/account"
	"croft/runtime/connector/provider"
	"croft/runtime/connector/providers"
)

// GenerateTypes returns a TypeScript module that declares ctx.<alias> for each alias. An alias without a connection gets the
// type of the provider with that name, or any. If aliases is nil, it covers every available connection and every provider
// name.
func (s *Service) GenerateTypes(access account.Access, aliases []string) (string, error) {
	if aliases == nil {
		available, err := s.List(access)
		if err != nil {
			return "", err
		}
		for _, connection := range available {
			aliases = append(aliases, connection.Alias)
		}
		for _, definition := range providers.All {
			aliases = append(aliases, definition.Name)
		}
	}
	var interfaces, members strings.Builder
	declared := map[*provider.Provider]bool{}
	for _, alias := range slices.Compact(slices.Sorted(slices.Values(aliases))) {
		if CheckAlias(alias) != nil {
			continue
		}
		found, err := s.findConnection(access, alias)
		if err != nil {
			return "", err
		}
		definition, name := providers.FindByName(alias), "any"
		if found != nil {
			definition = providers.FindByName(found.row.Provider)
		}
		if definition != nil {
			if name = getInterfaceName(definition); !declared[definition] {
				declared[definition] = true
				writeInterface(&interfaces, definition)
			}
		}
		fmt.Fprintf(&members, "    %q: %s;\n", alias, name)
	}
	return `import type { CallOptions, FileHandle } from "croft";` + "\n\n" + interfaces.String() +
		"declare module \"croft\" {\n  interface Connections {\n" + members.String() + "  }\n}\n", nil
}

func getInterfaceName(definition *provider.Provider) (name string) {
	for word := range strings.SplitSeq(definition.Name, "_") {
		name += strings.ToUpper(word[:1]) + word[1:]
	}
	return name + "Connection"
}

func writeInterface(out *strings.Builder, definition *provider.Provider) {
	fmt.Fprintf(out, "/** %s */\nexport interface %s {\n", definition.Doc, getInterfaceName(definition))
	for _, method := range definition.Methods {
		fmt.Fprintf(out, "  /** %s */\n  %s;\n", method.Doc, method.Signature())
	}
	out.WriteString("}\n\n")
}

// ProviderInfo is one provider in the catalog.
type ProviderInfo struct {
	Name        string `json:"name"`
	Title       string `json:"title"`
	Summary     string `json:"-"`
	Description string `json:"description"`
	// Switch means that it is enabled with a toggle. BrowserFlow means that it supports OAuth sign-in.
	Switch           bool             `json:"switch"`
	BrowserFlow      bool             `json:"browser_flow"`
	VerifiesWebhooks bool             `json:"verifies_webhooks"`
	Settings         []provider.Field `json:"settings"`
	Methods          []MethodInfo     `json:"methods"`
}

// MethodInfo is one method in the catalog.
type MethodInfo struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Signature   string `json:"signature"`
	// Kind is "read", "write" or "depends".
	Kind      string `json:"kind"`
	IfUnknown string `json:"on_unknown_outcome,omitempty"`
}

// GetCatalog lists the providers with their settings and methods. The result can be marshalled as JSON.
func (*Service) GetCatalog() []ProviderInfo {
	var catalog []ProviderInfo
	for _, definition := range providers.All {
		info := ProviderInfo{
			Name: definition.Name, Title: definition.Title, Summary: definition.Summary, Description: definition.Doc, Settings: definition.Fields(),
			Switch: definition.Switch, BrowserFlow: definition.OAuth != nil, VerifiesWebhooks: definition.Verify != nil,
		}
		for _, method := range definition.Methods {
			described := MethodInfo{Name: method.Name, Description: method.Doc, Signature: method.Signature(), Kind: method.Kind()}
			if method.Safety != provider.Read {
				described.IfUnknown = method.DescribeUnknownOutcome()
			}
			info.Methods = append(info.Methods, described)
		}
		catalog = append(catalog, info)
	}
	return catalog
}
