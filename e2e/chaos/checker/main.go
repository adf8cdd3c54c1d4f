// Checks a history with Porcupine, one directory at a time.
//
// It reads a call from each line of the file that its argument names, and prints each directory with
// Ok, Illegal or Unknown (out of time). Beside the file it draws and explains the
// illegal ones.
package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"log"
	"math"
	"os"
	"path"
	"slices"
	"time"

	"github.com/anishathalye/porcupine"
)

const patience = 3 * time.Minute

func main() {
	file := os.Args[1]
	for name, history := range read(file) {
		verdict := judge(history)
		fmt.Println(name, verdict)
		if verdict == porcupine.Illegal {
			_, details := porcupine.CheckOperationsVerbose(model, history, patience)
			stem := file + "." + path.Base(name)
			check(porcupine.VisualizePath(model, details, stem+".html"))
			check(os.WriteFile(stem+".txt", explain(history, details), 0o644))
		}
	}
}

// Most calls with an unknown outcome never happened, which is what a full search tries last.
func judge(history []porcupine.Operation) porcupine.CheckResult {
	answered := slices.DeleteFunc(slices.Clone(history), func(operation porcupine.Operation) bool {
		return operation.Input.(call).Outcome == "unknown"
	})
	if porcupine.CheckOperationsTimeout(model, answered, patience/10) == porcupine.Ok {
		return porcupine.Ok
	}
	return porcupine.CheckOperationsTimeout(model, history, patience)
}

// The end of the longest legal order, and the calls that cannot come next.
func explain(history []porcupine.Operation, details porcupine.LinearizationInfo) (text []byte) {
	const shown = 20
	var longest []porcupine.Operation
	for _, order := range details.PartialLinearizationsOperations()[0] {
		if len(order) > len(longest) {
			longest = order
		}
	}
	state, placed := directory{}, map[call]bool{}
	for index, operation := range longest {
		c := operation.Input.(call)
		_, state = step(state, c)
		placed[c] = true
		if index >= len(longest)-shown {
			text = fmt.Appendln(text, c, "leaves", state)
		}
	}
	left := slices.DeleteFunc(slices.Clone(history), func(operation porcupine.Operation) bool {
		return placed[operation.Input.(call)]
	})
	slices.SortFunc(left, func(one, other porcupine.Operation) int { return cmp.Compare(one.Return, other.Return) })
	for _, operation := range left[:min(len(left), shown)] {
		text = fmt.Appendln(text, "not placed:", operation.Input)
	}
	return text
}

func read(name string) map[string][]porcupine.Operation {
	file, err := os.Open(name)
	check(err)
	defer file.Close()
	histories := map[string][]porcupine.Operation{}
	rows := map[string]int{}
	for lines := json.NewDecoder(file); lines.More(); {
		var c call
		check(lines.Decode(&c))
		if c.Outcome == "unknown" {
			c.End = math.MaxInt64
		}
		if _, seen := rows[c.Client]; !seen {
			rows[c.Client] = len(rows)
		}
		operation := porcupine.Operation{ClientId: rows[c.Client], Input: c, Call: c.Start, Return: c.End}
		histories[c.Directory] = append(histories[c.Directory], operation)
	}
	return histories
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
