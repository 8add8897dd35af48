package providers

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"croft/internal/apierror"
	"croft/internal/schema"
	"croft/runtime/connector/provider"
	"croft/runtime/effect"
)

// The error codes of model calls.
const (
	InvalidOutput   = "invalid_output"
	ModelRefused    = "model_refused"
	OutputTruncated = "output_truncated"
)

const (
	anthropicVersion = "2026-10-21"
	modelTimeout     = 10 * time.Minute
)

var promptArgs = fields{
	required("prompt", text), optional("system", text), optional("model", text).WithDoc("By default the connection's"), optional("max_tokens", integer),
}

// AI calls a language model. Its base URL always ends in the API version, so paths are /messages, /chat/completions and
// /models.
var AI = &provider.Provider{
	Name: "ai", Title: "AI model", Summary: "Anthropic, OpenAI, Ollama and the like",
	Doc: "Asks a model through Anthropic's API, or an OpenAI-compatible one such as Ollama's or llama.cpp's.",
	Key: optional("api_key", text), KeyOptional: true,
	Settings: fields{required("api", enum("anthropic", "openai")), required("model", text), optional("base_url", provider.URL).WithDoc("By default Anthropic's or OpenAI's own")},
	Check: func(settings args) error {
		if !settings.Has("api_key") && !settings.Has("base_url") {
			return provider.NewFieldError("api_key", "is required, unless base_url names a server that needs none")
		}
		return nil
	},
	Address: getModelBaseURL,
	Prepare: func(connection *provider.Connection, request *http.Request) {
		provider.SetBearerToken(connection, request)
		if IsAnthropic(connection.Settings) {
			setDefaultHeader(request, "Anthropic-Version", anthropicVersion)
			if connection.Token != "" { // compatible servers require this header
				request.Header.Set("X-Api-Key", connection.Token)
			}
		}
	},
	ClassifyResponse: func(response *provider.Response, now time.Time) provider.Classification {
		if !response.Succeeded() && response.Object().Object("error").String("code") == "insufficient_quota" {
			return provider.Classification{Outcome: provider.Rejected} // a 429 that persists until the account is paid
		}
		return provider.ClassifyStatus(response, now)
	},
	Test: listModels,
	Methods: []*provider.Method{
		{
			Name: "generate", Doc: "Gives the model's text", Args: promptArgs, Safety: provider.Read, Timeout: modelTimeout,
			Returns: "{ text: string; usage: { input_tokens: number; output_tokens: number } }",
			Do:      func(c *call) (any, error) { return requestCompletion(c, c.Args.String("system"), nil) },
		},
		{
			Name: "object", Doc: "Gives a value that fits a JSON Schema; the model is asked again if it does not",
			Args: slices.Insert(slices.Clone(promptArgs), 1, required("schema", record)), Safety: provider.Read, Timeout: modelTimeout, Do: generateObject,
		},
		{Name: "models", Doc: "Lists the models that the server offers", Safety: provider.Read, Returns: provider.PageType, Do: listModels},
		provider.AnyRequest,
	},
}

// IsAnthropic reports whether an ai connection uses Anthropic's API.
func IsAnthropic(settings args) bool { return settings.String("api") == "anthropic" }

// getModelBaseURL accepts base_url with or without /v1, because the two vendors' SDKs differ.
func getModelBaseURL(settings args) string {
	defaultURL := "https://api.openai.com"
	if IsAnthropic(settings) {
		defaultURL = "https://api.anthropic.com"
	}
	address, err := url.Parse(cmp.Or(settings.String("base_url"), defaultURL))
	if err != nil {
		return ""
	}
	address.Path = strings.TrimSuffix(address.Path, "/")
	if address.Path == "" || IsAnthropic(settings) && !strings.HasSuffix(address.Path, "/v1") {
		address.Path += "/v1"
	}
	return address.String()
}

func listModels(c *call) (any, error) {
	query := args{}
	if IsAnthropic(c.Conn.Settings) {
		query = query.With("limit", 1000)
	}
	onePage := provider.Paging{Items: "data", OmitsEmpty: true, Next: func(*provider.Response, []json.RawMessage) string { return "" }}
	return onePage.Get(c, "/models", query)
}

type completion struct {
	Text  string `json:"text"`
	Usage struct {
		Input  int `json:"input_tokens"`
		Output int `json:"output_tokens"`
	} `json:"usage"`
	truncated, refused bool
}

// requestCompletion returns an error for a truncated or refused answer.
func requestCompletion(c *call, system string, outputSchema json.RawMessage) (completion, error) {
	callModel := callOpenAI
	if IsAnthropic(c.Conn.Settings) {
		callModel = callAnthropic
	}
	answer, err := callModel(c, args{}.With("model", cmp.Or(c.Args.String("model"), c.Conn.Settings.String("model"))), system, outputSchema)
	c.Tokens += int64(answer.Usage.Input + answer.Usage.Output)
	switch details := map[string]any{"text": answer.Text}; {
	case answer.refused:
		err = apierror.New(ModelRefused, "the model declined to answer").WithDetails(details)
	case answer.truncated:
		err = apierror.New(OutputTruncated, "the model's output was truncated after %d tokens", answer.Usage.Output).
			WithHint("Raise max_tokens, or ask for less. The error's details.text has what it wrote.").WithDetails(details)
	}
	return answer, err
}

func callAnthropic(c *call, body args, system string, outputSchema json.RawMessage) (answer completion, err error) {
	blocks := func(text string) []map[string]string { return []map[string]string{{"type": "text", "text": text}} }
	// The default is the maximum that Anthropic recommends without streaming.
	body = body.With("max_tokens", cmp.Or(c.Args.Int("max_tokens"), 16_000)).
		With("messages", []map[string]any{{"role": "user", "content": blocks(c.Args.String("prompt"))}})
	if system != "" {
		body = body.With("system", blocks(system))
	}
	if grammar, ok := toAnthropicSchema(outputSchema); ok {
		body = body.With("output_config", map[string]any{"format": map[string]any{"type": "json_schema", "schema": grammar}})
	}
	reply, err := c.CallEndpoint(post, "/messages", body, "content", "stop_reason")
	for _, block := range reply.Objects("content") {
		if block.String("type") == "text" {
			answer.Text += block.String("text")
		}
	}
	usage, stop := reply.Object("usage"), reply.String("stop_reason")
	answer.Usage.Input = usage.Int("input_tokens") + usage.Int("cache_read_input_tokens") + usage.Int("cache_creation_input_tokens")
	answer.Usage.Output = usage.Int("output_tokens")
	answer.refused, answer.truncated = stop == "refusal", stop == "max_tokens" || stop == "model_context_window_exceeded"
	return answer, err
}

func callOpenAI(c *call, body args, system string, outputSchema json.RawMessage) (answer completion, err error) {
	messages := []map[string]string{{"role": "system", "content": system}, {"role": "user", "content": c.Args.String("prompt")}}
	if system == "" {
		messages = messages[1:]
	}
	body = body.With("messages", messages)
	// OpenAI's newer models reject max_tokens, and Ollama supports only max_tokens.
	if limit := c.Args["max_tokens"]; limit != nil && c.Conn.Base.Host == "api.openai.com" {
		body["max_completion_tokens"] = limit
	} else if limit != nil {
		body["max_tokens"] = limit
	}
	if provider.ParseObject(outputSchema).String("type") == "object" { // OpenAI requires an object at the root
		body = body.With("response_format", map[string]any{"type": "json_schema", "json_schema": map[string]any{"name": "result", "schema": outputSchema}})
	}
	response, err := c.Send(provider.Request{Method: post, Path: "/chat/completions", JSON: body})
	if err != nil {
		return answer, err
	}
	choices, usage := response.Object().Objects("choices"), response.Object().Object("usage")
	if len(choices) == 0 || !choices[0].Has("message") {
		return answer, c.NewMalformedError(response)
	}
	message, stop := choices[0].Object("message"), choices[0].String("finish_reason")
	answer.Text = cmp.Or(message.String("content"), message.String("refusal"))
	answer.Usage.Input, answer.Usage.Output = usage.Int("prompt_tokens"), usage.Int("completion_tokens")
	answer.refused, answer.truncated = message.String("refusal") != "" || stop == "content_filter", stop == "length"
	return answer, nil
}

// jsonWrapperPattern matches the text that a model without constrained decoding puts around its JSON.
var jsonWrapperPattern = regexp.MustCompile("(?s)^\\s*(?:<think>.*?</think>)?\\s*(?:```(?:json)?)?\\s*(.*?)\\s*(?:```)?\\s*$")

func generateObject(c *call) (any, error) {
	outputSchema := c.Args["schema"]
	if err := schema.Check(outputSchema); err != nil {
		return nil, provider.NewFieldError("schema", "is not a JSON Schema: %v", err)
	}
	// Some servers ignore the response format, and none enforces every keyword, so the prompt includes the schema too.
	system := strings.TrimSpace(c.Args.String("system") + "\n\nAnswer with one JSON value and nothing else. It must fit this JSON Schema:\n" + string(outputSchema))
	answer, err := requestCompletion(c, system, outputSchema)
	if err != nil {
		return nil, err
	}
	value, problem := json.RawMessage(jsonWrapperPattern.FindStringSubmatch(answer.Text)[1]), "it is not JSON"
	if json.Valid(value) {
		if err = schema.Validate(outputSchema, value); err == nil {
			return value, nil
		}
		problem = err.Error()
	}
	return nil, &effect.Retry{Err: apierror.New(InvalidOutput, "the model's answer cannot be used: %s", problem).WithDetails(map[string]any{"text": answer.Text})}
}
