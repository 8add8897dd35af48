package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strconv"

	"croft/records"
)

type importCommand struct {
	transferFlags
	Widen     bool   `help:"Turn a column into text, permanently, if a value does not fit its type."`
	Decimal   string `placeholder:"point|comma" help:"The decimal separator of a CSV's ambiguous numbers, such as 1.200."`
	DateOrder string `placeholder:"dmy|mdy" help:"The order of a CSV's ambiguous dates, such as 03/04/2026."`
	File      string `arg:"" help:"The file, or - for standard input."`
}

func (c *importCommand) Run(ctx context.Context) (err error) {
	file, size := os.Stdin, int64(-1)
	if c.File != "-" {
		if file, err = os.Open(c.File); err != nil {
			return err
		}
		defer file.Close()
	}
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		size = info.Size()
	} else if err == nil && info.IsDir() {
		return fmt.Errorf("%s is a directory; name one file", c.File)
	}
	bar := newProgressBar("Importing", size)
	query := url.Values{"widen": {strconv.FormatBool(c.Widen)}, "decimal": {c.Decimal}, "date_order": {c.DateOrder}}
	response, err := c.sendRequest(ctx, http.MethodPost, c.File, query, io.TeeReader(file, bar))
	_ = bar.Close()
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var imported records.Imported
	if err := json.NewDecoder(response.Body).Decode(&imported); err != nil {
		return newResponseLostError(err)
	}
	return printJSON(imported)
}
