package main

import (
	"fmt"
	"strings"

	"github.com/anishathalye/porcupine"
)

// One line of the history. names.py says what the fields mean.
type call struct {
	Directory string
	Client    string
	Verb      string
	Name      string
	Argument  string
	Outcome   string
	Result    string
	Start     int64
	End       int64
}

const (
	names       = "abcde"
	directoryID = "0"
)

// The zero entry is a free name.
type entry struct {
	id    string
	value string
}

type directory [len(names)]entry

// What a call answers and leaves behind, if it runs alone and once.
func apply(state directory, c call) (outcome, result string, after directory) {
	switch c.Verb {
	case "list", "names":
		return "ok", listing(state, c.Verb == "list"), state
	}
	subject := &state[strings.Index(names, c.Name)]
	isFree := *subject == entry{}
	switch {
	case c.Verb == "mkdir":
		if isFree {
			subject.id = directoryID
		}
	case c.Verb == "create" && isFree:
		subject.id = c.Argument
	case c.Verb == "create":
		return "exists", "", state
	case isFree:
		return "missing", "", state
	case c.Verb == "stat":
		result = subject.id
	case c.Verb == "get":
		result = subject.value
	case c.Verb == "set":
		subject.value = c.Argument
	case c.Verb == "delete":
		*subject = entry{}
	case c.Verb == "rename":
		target := &state[strings.Index(names, c.Argument)]
		if *target != (entry{}) {
			return "exists", "", state
		}
		*target, *subject = *subject, entry{}
	default:
		panic("the model has no verb " + c.Verb)
	}
	return "ok", result, state
}

func listing(state directory, withIDs bool) string {
	var entries []string
	for index, found := range state {
		if name := names[index : index+1]; found.id != "" && withIDs {
			entries = append(entries, name+"="+found.id)
		} else if found.id != "" {
			entries = append(entries, name)
		}
	}
	return strings.Join(entries, " ")
}

// Whether a call could have been answered so in this state, and the state that it leaves.
func step(state directory, c call) (bool, directory) {
	outcome, result, after := apply(state, c)
	switch {
	case c.Outcome == "unknown":
		// It has no end, so one that never happened is placed after everything else.
		return true, after
	case c.Outcome == "full":
		return true, state
	case c.Verb == "rename" && c.Outcome == "exists":
		// When the source is missing too, either refusal is right.
		return state[strings.Index(names, c.Argument)] != entry{}, state
	}
	return c.Outcome == outcome && c.Result == result, after
}

var model = porcupine.Model{
	Init: func() any { return directory{} },
	Step: func(state, input, _ any) (bool, any) { return step(state.(directory), input.(call)) },
	DescribeOperation: func(input, _ any) string {
		c := input.(call)
		return fmt.Sprintf("%s: %s %s %s -> %s %s", c.Client, c.Verb, c.Name, c.Argument, c.Outcome, c.Result)
	},
}
