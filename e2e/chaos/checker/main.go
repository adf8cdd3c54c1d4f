// Checks a history with Porcupine, one directory at a time.
//
// It reads a call from each line of the file that its argument names, and prints each directory with
// Ok, Illegal or Unknown (out of time). Beside the file it draws the illegal ones.
package main

import (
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
			check(porcupine.VisualizePath(model, details, file+"."+path.Base(name)+".html"))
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
