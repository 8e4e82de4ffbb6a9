// SPDX-License-Identifier: Apache-2.0

package main

import (
	"encoding/json"
	"maps"
	"sync"
)

// An event is one thing that arrived. world.py lists the kinds and their fields.
type event map[string]any

type eventList struct {
	mutex  sync.Mutex
	events []event
	era    int
}

var journal eventList

// add returns the era, which changes whenever the list is cleared.
func (list *eventList) add(kind string, added event) int {
	list.mutex.Lock()
	defer list.mutex.Unlock()
	added["kind"] = kind
	list.events = append(list.events, added)
	return list.era
}

// addIn drops the event if its era is over.
func (list *eventList) addIn(era int, kind string, added event) {
	list.mutex.Lock()
	defer list.mutex.Unlock()
	if era == list.era {
		added["kind"] = kind
		list.events = append(list.events, added)
	}
}

func (list *eventList) amend(added, fields event) {
	list.mutex.Lock()
	defer list.mutex.Unlock()
	maps.Copy(added, fields)
}

func (list *eventList) clear() {
	list.mutex.Lock()
	defer list.mutex.Unlock()
	list.events = nil
	list.era++
}

func (list *eventList) encoded() json.RawMessage {
	list.mutex.Lock()
	defer list.mutex.Unlock()
	return must(json.Marshal(append([]event{}, list.events...)))
}
