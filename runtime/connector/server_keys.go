package connector

import "croft/runtime/connector/providers"

// ServerKey describes an API key that the operator can supply for every workspace.
type ServerKey struct {
	Title, Variable string
	Set             bool
}

// ListServerKeys reports which server keys are set, without their values.
func (s *Service) ListServerKeys() (keys []ServerKey) {
	for _, definition := range providers.All {
		if definition.KeyEnv != "" {
			keys = append(keys, ServerKey{Title: definition.Title, Variable: definition.KeyEnv, Set: s.options.Getenv(definition.KeyEnv) != ""})
		}
	}
	return keys
}
