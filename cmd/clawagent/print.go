package main

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"

	"clawagent/agent/setup/doctor"
	"clawagent/internal/printable"

	"golang.org/x/term"
)

type jsonFlag struct {
	JSON bool `name:"json" help:"Print JSON."`
}

func printJSON[T any](value T) error {
	text, err := json.MarshalIndent(value, "", "  ")
	if err == nil {
		_, err = fmt.Printf("%s\n", printable.JSON(text))
	}
	return err
}

// printTable lines up rows, and makes their text safe for a terminal.
func printTable(rows [][]string) error {
	var table strings.Builder
	w := tabwriter.NewWriter(&table, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i := range row {
			row[i] = printable.Text(row[i])
		}
		fmt.Fprintln(w, strings.Join(row, "\t"))
	}
	_ = w.Flush()
	lines := strings.Split(table.String(), "\n")
	if term.IsTerminal(1) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb" {
		colour(lines, rows)
	}
	_, err := fmt.Print(strings.Join(lines, "\n"))
	return err
}

var levelColours = map[doctor.Level]string{doctor.OK: "32", doctor.Note: "36", doctor.Warning: "33", doctor.Failure: "1;31"}

// colour makes a heading bold and colours findings' levels. It comes after the
// layout, which would count the escapes as width.
func colour(lines []string, rows [][]string) {
	paint := func(code, text string) string { return "\x1b[" + code + "m" + text + "\x1b[0m" }
	for i, row := range rows {
		if i == 0 && lines[0] == strings.ToUpper(lines[0]) {
			lines[0] = paint("1", lines[0])
		} else if code, ok := levelColours[doctor.Level(row[0])]; ok {
			lines[i] = paint(code, row[0]) + lines[i][len(row[0]):]
		}
	}
}
