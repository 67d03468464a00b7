-- Every step of a transaction on a task's frontier. KEYS[1] is the prefix of the task's keys:
--
--   meta       hash: format, revision (counts commits), holder (the only transaction that may commit)
--   records    hash: every value, by key
--   lane:NAME  sorted set: the keys in one of the frontier's queues, by rank
--   lanes      set: the names of the queues
--   receipts   hash: how many commits of each client were applied
--   lock       makes others wait, and expires
--   turn       list: wakes the client that has waited longest for the lock
--
-- Safety rests on `holder`, and not on `lock`: a transaction whose lock expired goes on, unless another has begun.

local prefix, step, token = KEYS[1], ARGV[1], ARGV[2]
local meta, records, queues, receipts = prefix .. 'meta', prefix .. 'records', prefix .. 'lanes', prefix .. 'receipts'
local lock, turn = prefix .. 'lock', prefix .. 'turn'

local function values_of(keys, first)
  local values = {}
  for start = first, #keys, 1000 do -- unpack has a limit
    for _, value in ipairs(redis.call('HMGET', records, unpack(keys, start, math.min(start + 999, #keys)))) do
      values[#values + 1] = value
    end
  end
  return values
end

local function has_lock()
  return redis.call('HGET', meta, 'holder') == token
end

local function unlock()
  redis.call('HDEL', meta, 'holder')
  redis.call('DEL', lock, turn)
  redis.call('RPUSH', turn, '')
end

-- A reader has no token and takes no lock. A writer's lock is extended by each read.
local function may_read(milliseconds)
  if token == '' then return true end
  if not has_lock() then return false end
  redis.call('SET', lock, token, 'PX', milliseconds)
  return true
end

local steps = {}

-- The steps answer nil when another transaction has the lock.

function steps.begin(milliseconds, client, format) -- and the keys to read
  local state = redis.call('HMGET', meta, 'format', 'revision')
  if state[1] and state[1] ~= format then return {state[1]} end
  local receipt = redis.call('HGET', receipts, client)
  if token ~= '' then
    if not redis.call('SET', lock, token, 'NX', 'PX', milliseconds) then return false end
    redis.call('HSET', meta, 'format', format, 'holder', token)
    redis.call('HSETNX', receipts, client, 0)
    redis.call('DEL', turn)
  end
  return {format, state[2] or 0, receipt or -1, redis.call('TIME'), values_of(ARGV, 6)}
end

function steps.get(milliseconds) -- and the keys
  return may_read(milliseconds) and values_of(ARGV, 4)
end

function steps.scan(milliseconds) -- and for each scan: queue, above, up to, limit
  if not may_read(milliseconds) then return false end
  local found = {}
  for i = 4, #ARGV, 4 do
    local queue = prefix .. 'lane:' .. ARGV[i]
    local keys = redis.call('ZRANGEBYSCORE', queue, '(' .. ARGV[i + 1], ARGV[i + 2], 'LIMIT', 0, ARGV[i + 3])
    found[#found + 1] = {keys, values_of(keys, 1)}
  end
  return found
end

function steps.commit(client, receipt) -- and for each write: key, value, queue, rank, former queue
  if not has_lock() then return false end
  -- A full Redis refuses a script's first write or none, so nothing is left half done.
  redis.call('HSET', receipts, client, receipt)
  for i = 5, #ARGV, 5 do
    local key, queue, former = ARGV[i], ARGV[i + 2], ARGV[i + 4]
    redis.call('HSET', records, key, ARGV[i + 1])
    if former ~= '' and former ~= queue then redis.call('ZREM', prefix .. 'lane:' .. former, key) end
    if queue ~= '' then
      redis.call('ZADD', prefix .. 'lane:' .. queue, ARGV[i + 3], key)
      if queue ~= former then redis.call('SADD', queues, queue) end
    end
  end
  unlock()
  return redis.call('HINCRBY', meta, 'revision', 1)
end

-- After this, a commit of the transaction that is still on its way can no longer be applied.
function steps.abandon(client)
  if has_lock() then unlock() end
  return redis.call('HGET', receipts, client) or -1
end

function steps.leave(client)
  return redis.call('HDEL', receipts, client)
end

function steps.clear()
  redis.call('UNLINK', meta, records, receipts, lock, turn)
  for _, queue in ipairs(redis.call('SMEMBERS', queues)) do
    redis.call('UNLINK', prefix .. 'lane:' .. queue)
  end
  return redis.call('UNLINK', queues)
end

return steps[step](ARGV[3], ARGV[4], ARGV[5])
