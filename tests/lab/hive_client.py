"""Independent clients of a Hive: impyla for SQL, and Apache Thrift for the few metastore calls that SQL cannot make."""

import getpass
from typing import Any

from impala.dbapi import connect
from thrift.protocol.TBinaryProtocol import TBinaryProtocol
from thrift.Thrift import TMessageType, TType
from thrift.transport.TSocket import TSocket
from thrift.transport.TTransport import TBufferedTransport

from lab.hive import Hive
from lab.process import wait_for
from lab.software import LabError

Struct = dict[int, Any]


class Long(int):
    """An i64; a plain int is an i32."""


class Map(dict[str, str]):
    """A map of strings; a plain dict is a struct, by field ids."""


TYPES = {
    bool: TType.BOOL,
    int: TType.I32,
    Long: TType.I64,
    str: TType.STRING,
    list: TType.LIST,
    dict: TType.STRUCT,
    Map: TType.MAP,
}
SCALARS = {
    TType.BOOL: "Bool",
    TType.BYTE: "Byte",
    TType.I16: "I16",
    TType.I32: "I32",
    TType.I64: "I64",
    TType.STRING: "String",
}


def write(wire: Any, value: Any) -> None:
    if isinstance(value, Map):
        wire.writeMapBegin(TType.STRING, TType.STRING, len(value))
        for text in (text for pair in value.items() for text in pair):
            wire.writeString(text)
    elif isinstance(value, dict):
        for number, field in value.items():
            wire.writeFieldBegin("", TYPES[type(field)], number)
            write(wire, field)
        wire.writeFieldStop()
    elif isinstance(value, list):
        wire.writeListBegin(TYPES[type(value[0])] if value else TType.STRING, len(value))
        for item in value:
            write(wire, item)
    else:
        getattr(wire, "write" + SCALARS[TYPES[type(value)]])(value)


def read(wire: Any, kind: int) -> Any:
    if kind == TType.STRUCT:
        fields = {}
        while (head := wire.readFieldBegin())[1] != TType.STOP:
            fields[head[2]] = read(wire, head[1])
        return fields
    if kind == TType.MAP:
        key, item, count = wire.readMapBegin()
        return Map((read(wire, key), read(wire, item)) for _ in range(count))
    if kind in (TType.LIST, TType.SET):
        item, count = wire.readListBegin()
        return [read(wire, item) for _ in range(count)]
    if kind == TType.STRING:
        return wire.readBinary().decode(errors="replace")
    value = getattr(wire, "read" + SCALARS[kind])()
    return Long(value) if kind == TType.I64 else value


class Client:
    def __init__(self, hive: Hive) -> None:
        self.hive, self.metastore, self.server = hive, hive.metastore, hive.server
        self.is_four = hive.release.version.startswith("4")
        self.cursor: Any = None

    def sql(self, *statements: str) -> list[tuple[Any, ...]]:
        """The rows of the last statement."""
        if not self.cursor:
            mechanism = "NOSASL" if "noSasl" in self.server else "PLAIN"
            connection = connect(
                "127.0.0.1", self.hive.port + 1, auth_mechanism=mechanism, user=getpass.getuser(), password="-"
            )
            self.cursor = connection.cursor()
            self.cursor._get_sleep_interval = lambda _: 0.02
        for statement in statements:
            self.cursor.execute(statement)
        return list(self.cursor.fetchall()) if self.cursor.has_result_set else []

    def rows(self, table: str) -> list[tuple[Any, ...]]:
        return sorted(self.sql(f"SELECT * FROM {table}"), key=repr)

    def call(self, method: str, *arguments: object) -> Any:
        transport = TBufferedTransport(TSocket("127.0.0.1", self.hive.port))
        transport.open()
        wire = TBinaryProtocol(transport)
        wire.writeMessageBegin(method, TMessageType.CALL, 1)
        write(wire, {number: value for number, value in enumerate(arguments, 1) if value is not None})
        transport.flush()
        wire.readMessageBegin()
        reply = read(wire, TType.STRUCT)
        transport.close()
        if set(reply) - {0}:
            raise LabError(f"{method}: {reply}")
        return reply.get(0)

    def tables(self, database: str) -> list[str]:
        return sorted(self.call("get_all_tables", database))

    def table(self, name: str) -> Struct:
        database, table = name.split(".")
        return dict(self.call("get_table_req", {1: database, 2: table, 3: {1: [2]}})[1])

    def location(self, name: str) -> str:
        return str(self.table(name)[7][2])

    def begin_write(self, name: str) -> tuple[Long, int]:
        """An open transaction and its write id."""
        transaction = self.call("open_txns", {1: 1, 2: "test", 3: "test"})[1][0]
        database, table = name.split(".")
        return transaction, self.call("allocate_table_write_ids", {1: database, 2: table, 3: [transaction]})[1][0][2]

    def drovers_transactions(self) -> list[Struct]:
        return [each for each in self.call("get_open_txns_info")[2] if each[2] == 3 and each[4].startswith("drover")]

    def holds_lock(self, transaction: int, database: str) -> bool:
        return any(lock.get(7) == transaction for lock in self.call("show_locks", {1: database})[1])

    def compact(self, name: str, partition: str = "") -> None:
        """A major compaction, up to where only the cleaner is left."""
        database, table = name.split(".")
        number = self.call("compact2", {1: database, 2: table, **({3: partition} if partition else {}), 4: 2})[1]

        def state() -> str:
            return str(next(each[5] for each in self.call("show_compact", {})[1] if each[13] == number))

        wait_for(lambda: state() not in ("initiated", "working"), f"{name} is not compacted")
        if state() not in ("ready for cleaning", "succeeded"):
            raise LabError(f"the compaction of {name} has {state()}")
