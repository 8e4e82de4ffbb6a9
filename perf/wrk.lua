-- SPDX-License-Identifier: Apache-2.0
-- Ends wrk's run after one request, if its argument is "once", or else after so many milliseconds.
-- With "count N" it warms up, and prints the nanoseconds that each of the next N requests took.
-- wrk's own shortest run is a second, which takes 20 to emulate. It reports when interrupted,
-- at the next tenth of a second.

local ffi = require("ffi")
ffi.cdef([[
  struct event { void *value; int signal, notify, thread, unused[11]; };
  struct times { long interval[2], seconds, nanoseconds; };
  struct time { long seconds, nanoseconds; };
  int clock_gettime(int clock, struct time *time);
  int getpid(void);
  int timer_create(int clock, struct event *event, void **timer);
  int timer_settime(void *timer, int flags, struct times *times, void *old);
]])
local SIGINT, SIGEV_THREAD_ID, CLOCK_MONOTONIC = 2, 4, 1

local function interrupt_after(milliseconds)
  -- It is the main thread that sleeps until the end.
  local event = ffi.new("struct event", {
    signal = SIGINT,
    notify = SIGEV_THREAD_ID,
    thread = ffi.C.getpid(),
  })
  local timer = ffi.new("void *[1]")
  local times = ffi.new("struct times", {
    interval = { 0, 100e6 }, -- in case it has yet to fall asleep
    seconds = math.floor(milliseconds / 1000),
    nanoseconds = milliseconds % 1000 * 1e6,
  })
  assert(ffi.C.timer_create(CLOCK_MONOTONIC, event, timer) == 0)
  assert(ffi.C.timer_settime(timer[0], 0, times, nil) == 0)
end

local function nanoseconds()
  local time = ffi.new("struct time")
  assert(ffi.C.clock_gettime(CLOCK_MONOTONIC, time) == 0)
  return tonumber(time.seconds) * 1e9 + tonumber(time.nanoseconds)
end

local function count(requests)
  local text, sent, start = wrk.format(), -math.floor(requests / 8), nil
  -- wrk calls this for the text of each request.
  function request()
    if sent == 0 then
      start = nanoseconds()
    elseif sent == requests then
      print(string.format("counted: %d", (nanoseconds() - start) / requests))
      interrupt_after(1)
    end
    sent = sent + 1
    return text
  end
end

function init(arguments)
  if arguments[1] == "count" then
    return count(tonumber(arguments[2]))
  end
  if arguments[1] ~= "once" then
    return interrupt_after(tonumber(arguments[1]))
  end
  local started = false
  -- wrk calls this before each request, for the milliseconds to wait.
  function delay()
    if started then
      -- Not at once, since the main thread may have yet to catch the signal.
      interrupt_after(50)
      return 60000
    end
    started = true
    return 0
  end
end

-- wrk's own report rounds these.
function done(summary, latency)
  print(string.format("totals: %d %d %d", summary.requests, summary.bytes, latency.max))
end
