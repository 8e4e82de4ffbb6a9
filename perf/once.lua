-- SPDX-License-Identifier: Apache-2.0
-- Has wrk make one request, and print its totals unrounded.

local ffi = require("ffi")
ffi.cdef("int getpid(void); int kill(int pid, int signal);")
local SIGINT = 2
local started = false

-- wrk calls this before each request, for the milliseconds to wait.
function delay()
  if started then
    ffi.C.kill(ffi.C.getpid(), SIGINT)
    return 60000
  end
  started = true
  return 0
end

function done(summary, latency)
  print(string.format("totals: %d %d %d", summary.requests, summary.bytes, latency.max))
end
