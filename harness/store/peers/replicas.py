"""Leases and the worker's queue among machines, in Redis or Valkey. All of it can be lost at any time."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import blake2b
from typing import Any

import redis
from redis.backoff import ConstantBackoff
from redis.retry import Retry

from harness.config.schema import Memory
from harness.errors import ConfigError, StoreError
from harness.store.patience import Patience
from harness.store.peers import Peers

LIFE = 2000  # milliseconds for which a lease outlasts its holder
PATIENCE = 8  # seconds for a Redis that is restarting to come back

_RENEWALS = 5  # in each LIFE
_HEAD_START = 1  # seconds, for the replica that queued the work
_AT_ONCE = 1000

# A Redis that has lost its data gives no new lease until the holders of old ones have had time to renew them.
_TAKE = """
local lease, unless, running, waking = unpack(KEYS)
if redis.call('set', running, '', 'nx') then redis.call('set', waking, '', 'px', ARGV[2]) end
if redis.call('get', lease) == ARGV[1] then return 1 end
if redis.call('exists', lease, unless, waking) > 0 then return 0 end
redis.call('set', lease, ARGV[1], 'px', ARGV[2])
return 1"""
_RENEW = """
if (redis.call('get', KEYS[1]) or ARGV[1]) ~= ARGV[1] then return 0 end
redis.call('set', KEYS[1], ARGV[1], 'px', ARGV[2])
return 1"""
_RELEASE = "if redis.call('get', KEYS[1]) == ARGV[1] then redis.call('del', KEYS[1]) end"


class Replicas(Peers):
    upkeep_seconds = 1

    def __init__(self, settings: Memory) -> None:
        super().__init__()
        self._url, self._variable = settings.redis_url, settings.redis_password_env
        if self._variable and not os.environ.get(self._variable):
            raise ConfigError(f"Set {self._variable} to the password of {self._url}.")
        self._redis = redis.Redis.from_url(
            self._url,
            password=os.environ[self._variable] if self._variable else None,
            decode_responses=True,
            socket_timeout=3,
            socket_connect_timeout=3,
            retry=Retry(ConstantBackoff(0), 1),  # for a connection that has gone stale
        )
        self._patience = Patience(PATIENCE)
        self._leases: dict[str, str] = {}
        self._renewing = threading.Lock()  # or a renewal could bring back a lease that was just released
        self._closed = threading.Event()
        self.take("", "")
        self.release("", "")
        self._presence = _name(f"open:{os.urandom(8).hex()}")
        self._call("set", self._presence, "", px=LIFE)
        threading.Thread(target=self._renew, name="harness-leases", daemon=True).start()

    def take(self, key: str, token: str, unless: str | None = None) -> bool:
        keys = _lease(key), _lease(unless or key), _name("running"), _name("waking")
        if taken := bool(self._call("eval", _TAKE, len(keys), *keys, token, LIFE)):
            self._leases[key] = token
        return taken

    def confirm(self, key: str, token: str) -> bool:
        return bool(self._call("eval", _RENEW, 1, _lease(key), token, LIFE))

    def release(self, key: str, token: str) -> None:
        with self._renewing:
            if self._leases.get(key) == token:
                del self._leases[key]
        with suppress(redis.RedisError):  # then it lapses
            self._redis.eval(_RELEASE, 1, _lease(key), token)

    def post(self, session: str, due: float | None) -> None:
        if due is None:
            self._call("zrem", _name("queue"), session)
        else:
            self._call("zadd", _name("queue"), {session: due})

    def overdue(self) -> list[str] | None:
        """The graph is asked after a loss, and now and then for a replica that died before it posted."""
        if self._call("set", _name("rebuilt"), "", nx=True, ex=60):
            return None
        return list(self._call("zrangebyscore", _name("queue"), 0, time.time() - _HEAD_START, 0, _AT_ONCE))

    def alone(self) -> bool:
        """A process that has just died seems to be there for as long as its leases."""
        deadline = time.monotonic() + LIFE / 1000
        with self._explained():
            while set(self._redis.scan_iter(_name("open:*"), _AT_ONCE)) - {self._presence}:
                if time.monotonic() > deadline:
                    return False
                time.sleep(0.1)
        return True

    def check(self) -> None:
        with self._explained():
            self._redis.ping()

    def close(self) -> None:
        self._closed.set()
        with self._renewing, suppress(redis.RedisError):
            self._redis.delete(self._presence)
        self._redis.close()

    def _renew(self) -> None:
        while not self._closed.wait(LIFE / 1000 / _RENEWALS):
            with self._renewing, suppress(redis.RedisError, OSError), self._redis.pipeline(False) as calls:
                if not self._closed.is_set():
                    calls.set(self._presence, "", px=LIFE)
                for key, token in list(self._leases.items()):
                    calls.eval(_RENEW, 1, _lease(key), token, LIFE)
                calls.execute()

    def _call(self, command: str, *arguments: object, **options: object) -> Any:
        with self._explained():
            while True:
                try:
                    result = getattr(self._redis, command)(*arguments, **options)
                except (redis.ConnectionError, redis.TimeoutError, redis.ReadOnlyError):
                    if self._closed.is_set() or not self._patience.wait():
                        raise
                else:
                    self._patience.answered()
                    return result

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except redis.AuthenticationError:
            variable = self._variable or "memory.redis_password_env"
            raise StoreError(f"Redis at {self._url} wants another password. Check {variable}.") from None
        except (redis.ConnectionError, redis.TimeoutError):
            raise StoreError(
                f"Redis at {self._url} does not answer. Start it, or check memory.redis_url."
            ) from None
        except redis.RedisError as error:
            raise StoreError(f"Redis at {self._url} cannot be used: {error}") from None


def _name(key: str) -> str:
    return f"{{harness}}:{key}"  # the braces keep all keys on one node of a cluster


def _lease(key: str) -> str:
    return _name(f"lease:{blake2b(key.encode(), digest_size=12).hexdigest()}")
