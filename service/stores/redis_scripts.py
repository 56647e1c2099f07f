"""The Lua scripts through which the Redis store is owned and changed.

A full Redis refuses a script's first write if that adds data, and no later one. So a script that must work
then begins by deleting, and one that must not begins by adding.
"""

# The owner's and the lease's values are a server's id followed by a number. `since` is when the owner took
# over: an owner that finds an earlier one than its own has met an older copy of Redis, and not a successor.
CLAIM = """
    local id, fence, renewal, milliseconds, role, own_since = unpack(ARGV)
    local owner, lease = redis.call('GET', KEYS[1]), redis.call('GET', KEYS[2])
    local function is_others(value) return value and string.sub(value, 1, #id) ~= id end
    local function number(value) return tonumber(string.sub(value, #id + 1)) end
    local since = redis.call('GET', KEYS[3]) or '0'
    local is_older = role == 'owner' and tonumber(since) < tonumber(own_since)
    if not is_older and (is_others(lease) or (role == 'owner' and is_others(owner))) then return {'held', '', ''} end
    if role == 'standby' and not owner then return {'emptied', '', ''} end
    if owner and not is_others(owner) and number(owner) > number(fence) then return {'late', '', ''} end
    redis.call('DEL', KEYS[2])
    redis.call('SET', KEYS[2], renewal, 'PX', milliseconds)
    if owner ~= fence then redis.call('SET', KEYS[1], fence) end
    if role ~= 'owner' then
        local now = redis.call('TIME')
        own_since = string.format('%d', math.max(now[1] * 1000 + math.floor(now[2] / 1000), since + 1))
    end
    if since ~= own_since then redis.call('SET', KEYS[3], own_since) end
    return {'ours', lease or '', own_since}
"""
RELEASE = "if string.sub(redis.call('GET', KEYS[1]) or '', 1, #ARGV[1]) == ARGV[1] then redis.call('DEL', KEYS[1]) end"

_FENCE = """
    local owner, heads, manifests, journal, chunks = unpack(KEYS)
    local horde = ARGV[2]
    if redis.call('GET', owner) ~= ARGV[1] then return redis.error_reply('this server does not own the store') end
"""
_EXTENT = """
    local head = tonumber(redis.call('HGET', heads, horde) or 0)
    local first = head - redis.call('LLEN', journal) + 1
"""
_ON_THE_JOURNAL = {
    "position": "return {head, redis.call('HGET', manifests, horde)}",
    "append": """
        if tonumber(ARGV[3]) ~= head + 1 then
            return redis.error_reply('entry ' .. ARGV[3] .. " does not follow the journal's last")
        end
        redis.call('RPUSH', journal, ARGV[4])
        redis.call('HSET', heads, horde, ARGV[3])
    """,
    "entries": """
        local start = math.max(ARGV[3] + 1, first)
        return {start, redis.call('LRANGE', journal, start - first, start - first + 15)}
    """,
    "truncate": """
        if head > tonumber(ARGV[3]) then
            redis.call('LTRIM', journal, 0, ARGV[3] - head - 1)
            redis.call('HSET', heads, horde, ARGV[3])
        end
    """,
    "trim": "if tonumber(ARGV[3]) >= first then redis.call('LTRIM', journal, ARGV[3] - first + 1, -1) end",
}
_OTHERS = {
    "hordes": "return redis.call('HKEYS', heads)",
    "put_chunk": "redis.call('HSET', chunks, ARGV[3], ARGV[4])",
    "drop_chunk": "redis.call('HDEL', chunks, ARGV[3])",
    "switch": """
        redis.call('HDEL', manifests, horde)
        redis.call('HSET', manifests, horde, ARGV[3])
        if ARGV[4] then
            redis.call('UNLINK', journal)
            redis.call('HSET', heads, horde, ARGV[4])
        end
    """,
    "delete": """
        redis.call('HDEL', heads, horde)
        redis.call('HDEL', manifests, horde)
        redis.call('UNLINK', journal, chunks)
    """,
}
FENCED = {name: _FENCE + _EXTENT + body for name, body in _ON_THE_JOURNAL.items()}
FENCED |= {name: _FENCE + body for name, body in _OTHERS.items()}
