// SPDX-License-Identifier: Apache-2.0

package main

import "sync"

// A cache holds at most maxCached values. The zero value is empty.
type cache[K comparable, V any] struct {
	lock   sync.Mutex
	values map[K]V
}

func (c *cache[K, V]) get(key K) (V, bool) {
	c.lock.Lock()
	defer c.lock.Unlock()
	value, found := c.values[key]
	return value, found
}

// put returns what it has dropped to make room.
func (c *cache[K, V]) put(key K, value V) (dropped map[K]V) {
	c.lock.Lock()
	defer c.lock.Unlock()
	if c.values == nil || len(c.values) >= maxCached {
		dropped, c.values = c.values, map[K]V{}
	}
	c.values[key] = value
	return dropped
}

// A quota counts what is in use of a limited number.
type quota chan struct{}

func (q quota) take() bool {
	select {
	case q <- struct{}{}:
		return true
	default:
		return false
	}
}

func (q quota) await() { q <- struct{}{} }
func (q quota) give()  { <-q }

type buffer [64 << 10]byte

var buffers = sync.Pool{New: func() any { return new(buffer) }}
