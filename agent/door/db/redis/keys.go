package redis

import (
	"math"
	"slices"
	"strconv"
	"strings"
)

// keyless are the commands that name no key.
const keyless = `acl asking auth bgrewriteaof bgsave client cluster command commandlog config dbsize debug discard echo
	exec failover flushall flushdb function hello info lastsave latency lolwut module monitor multi ping psync pubsub
	quit randomkey readonly readwrite replconf replicaof reset role save scan script select shutdown slaveof slowlog
	swapdb sync time unwatch wait waitaof`

// A finder picks the keys from a command's arguments. A channel counts as a key.
type finder func(args []string) []string

// keysOf returns the keys of a command, whose name is in lower case. For one that is not listed, such
// as a module's, every argument is taken for a key, which errs on the strict side.
func keysOf(name string, args []string) []string {
	if find, ok := finders[name]; ok {
		return find(args)
	}
	return args
}

var finders = byName(map[string]finder{
	keyless: part(0, 0),

	`append bitcount bitfield bitfield_ro bitpos decr decrby dump expire expireat expiretime geoadd geodist geohash
	geopos georadius_ro georadiusbymember_ro geosearch get getbit getdel getex getrange getset hdel hexists hexpire
	hexpireat hexpiretime hget hgetall hgetdel hgetex hincrby hincrbyfloat hkeys hlen hmget hmset hpersist hpexpire
	hpexpireat hpexpiretime hpttl hrandfield hscan hset hsetex hsetnx hstrlen httl hvals incr incrby incrbyfloat
	lindex linsert llen lpop lpos lpush lpushx lrange lrem lset ltrim move persist pexpire pexpireat pexpiretime
	pfadd psetex pttl publish restore restore-asking rpop rpush rpushx sadd scard set setbit setex setnx setrange
	sismember smembers smismember sort_ro spop spublish srandmember srem sscan strlen substr ttl type xack xadd
	xautoclaim xclaim xdel xlen xpending xrange xrevrange xsetid xtrim zadd zcard zcount zincrby zlexcount zmscore
	zpopmax zpopmin zrandmember zrange zrangebylex zrangebyscore zrank zrem zremrangebylex zremrangebyrank
	zremrangebyscore zrevrange zrevrangebylex zrevrangebyscore zrevrank zscan zscore delex delifeq digest
	increx xackdel xdelex xnack vadd vcard vdim vemb vgetattr vinfo vismember vlinks vrandmember vrange vrem vsetattr
	vsim`: part(0, 1),

	`del exists keys mget pfcount pfmerge psubscribe rename renamenx rpoplpush sdiff sdiffstore sinter sinterstore
	ssubscribe subscribe sunion sunionstore touch unlink watch`: part(0, math.MaxInt),

	`blmove brpoplpush copy geosearchstore lcs lmove smove zrangestore`: part(0, 2),
	`memory object pfdebug xgroup xinfo`:                                part(1, 2),
	`bitop`:                                                             allButFirst,
	`blpop brpop bzpopmax bzpopmin`:                                     allButLast,
	`mset msetnx`:                                                       everyOther,
	`msetex`:                                                            countedPairs,
	`lmpop sintercard zdiff zinter zintercard zmpop zunion`:        counted(0),
	`blmpop bzmpop eval eval_ro evalsha evalsha_ro fcall fcall_ro`: counted(1),
	`zdiffstore zinterstore zunionstore`:                           firstAndCounted,
	`georadius georadiusbymember sort`:                             firstAndStored,
	`xread xreadgroup`:                                             streams,
})

func byName(groups map[string]finder) map[string]finder {
	all := map[string]finder{}
	for names, find := range groups {
		for name := range strings.FieldsSeq(names) {
			all[name] = find
		}
	}
	return all
}

func part(from, to int) finder {
	return func(args []string) []string { return args[min(from, len(args)):min(to, len(args))] }
}

func allButFirst(args []string) []string { return args[min(1, len(args)):] }

func allButLast(args []string) []string { return args[:max(len(args)-1, 0)] }

func everyOther(args []string) (keys []string) {
	for pair := range slices.Chunk(args, 2) {
		keys = append(keys, pair[0])
	}
	return keys
}

// counted is for a command whose argument at an index says how many keys follow.
func counted(at int) finder {
	return func(args []string) []string {
		if len(args) <= at {
			return nil
		}
		rest := args[at+1:]
		n, err := strconv.Atoi(args[at])
		if err != nil || n < 0 || n > len(rest) {
			return rest
		}
		return rest[:n]
	}
}

// countedPairs is for a command that starts with how many keys follow, each with a value.
func countedPairs(args []string) []string {
	return counted(0)(slices.Concat(part(0, 1)(args), everyOther(allButFirst(args))))
}

func firstAndCounted(args []string) []string {
	return slices.Concat(part(0, 1)(args), counted(1)(args))
}

// firstAndStored takes whatever follows a STORE for a key, wherever that stands.
func firstAndStored(args []string) []string {
	keys := slices.Clone(part(0, 1)(args))
	for i := 1; i+1 < len(args); i++ {
		if strings.EqualFold(args[i], "store") || strings.EqualFold(args[i], "storedist") {
			keys = append(keys, args[i+1])
		}
	}
	return keys
}

// streams is for a command whose keys follow STREAMS, with as many ids after them.
func streams(args []string) []string {
	values := map[string]int{"group": 2, "count": 1, "block": 1, "claim": 1, "noack": 0}
	for i := 0; i < len(args); i++ {
		option := strings.ToLower(args[i])
		if option == "streams" {
			rest := args[i+1:]
			return rest[:(len(rest)+1)/2]
		}
		skip, known := values[option]
		if !known {
			break
		}
		i += skip
	}
	return args
}
