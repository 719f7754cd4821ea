"""A slow decoder that follows docs/format-records.md line by line, for streams without channels or PCM.

This is version 1. reference_chains.py adds version 2.
"""

import re
from collections import defaultdict
from datetime import datetime, timedelta
from decimal import Decimal
from types import SimpleNamespace

import zstandard

from streamcode.codec.frames import parse
from streamcode.codec.wire import Cursor

OFFSET, SCALE, DIGITS, SHIFT, CORRECTION, SOURCE, TEMPLATE, STYLE, FORM, STRING, LENGTH, MISS = range(12)
NEXT, LABEL, RUNG, RUN = range(12, 16)
NULL, TEXT, DECIMAL = range(3)
OPEN, LOOP, HEAD = 5, 6, 16384


def wrap(n):
    return (n + 2**63) % 2**64 - 2**63


def digits(n):
    return 18 if n == -(2**63) else len(str(abs(n))) if n else 0


def shift(n, k):
    return 0 if abs(k) > 18 else wrap(n * 10**k) if k >= 0 else n // 10**-k


def strip(n, e):
    return (0, 0) if n == 0 else (n, e) if n % 10 else strip(n // 10, e + 1)


def reach(e):
    return max(-280, min(e, 280))


def mix(x):
    m = wrap(x * 0x9E3779B97F4A7C15)
    return m ^ (m >> 32 & 2**32 - 1)


def place(x):
    return mix(x) >> 46 & 2**18 - 1


def context(p, f):
    return 16 * (f + 1) + p


def refine(c, d):
    return c + ((d + 1) << 20)


class Zeros(SimpleNamespace):
    """State that starts at 0."""

    def __getattr__(self, name):
        return 0


class Symbols:
    def __init__(self):
        self.chances = defaultdict(Zeros)

    def start(self, data):
        self.data, self.at, self.range = data, 8, 2**64 - 1
        self.code = int.from_bytes(data[:8].ljust(8, b"\0"))

    def narrow(self, unit, first, size):
        self.code, self.range = self.code - unit * first, unit * size
        while self.range < 2**56:
            self.code = self.code << 8 | int.from_bytes(self.data[self.at : self.at + 1])
            self.range, self.at = self.range << 8, self.at + 1

    def raw(self, n):
        if n == 0:
            return 0
        unit = self.range >> min(n, 32)
        value = self.code // unit
        self.narrow(unit, value, 1)
        return value | self.raw(max(n - 32, 0)) << 32

    def learn(self, c, bit):
        c.lean += ((2**23 - 16 if bit else 16 - 2**23) - c.lean) * (2**17 // (2 * c.seen + 3)) >> 16
        c.seen = min(c.seen + 1, 255)

    def bit(self, *key):
        c = self.chances[key]
        ones, unit = c.lean + 2**23, self.range >> 24
        bit = self.code < unit * ones
        self.narrow(unit, *((0, ones) if bit else (ones, 2**24 - ones)))
        self.learn(c, bit)
        return bit

    def step(self, i, j):
        child, parent = self.chances[i,], self.chances[j,]
        if child.lean == child.seen == 0:
            child.lean, child.seen = parent.lean * 15 >> 4, min(parent.seen, 2)
        bit = self.bit(i)
        if i != j:
            self.learn(parent, bit)
        return bit

    def symbol(self, broad, narrow, depth):
        node = 1
        for _ in range(6):
            node = 2 * node + self.step(place(narrow) + node, place(broad) + node)
        n, node = node - 64, 1
        if n < 2:
            return n
        for _ in range(k := min(n - 1, depth)):
            path = node << 6 | n
            node = 2 * node + self.step(place(mix(narrow) + path), place(mix(broad) + path))
        return node << (n - 1 - k) | self.raw(n - 1 - k)

    def given(self, p, f, d, depth):
        return self.symbol(context(p, f), refine(context(p, f), d), depth)

    def name(self, p, f):
        return self.symbol(context(p, -1), context(p, f), 63)

    def signed(self, p, f):
        if self.bit(f, 56 + p):
            return 0
        negative, m = self.raw(1), self.symbol(context(p, -1), context(p, f), 3)
        return -m - 1 if negative else m + 1


def rescale(c, scale):
    c.last, c.step, c.scale = shift(c.last, c.scale - scale), shift(c.step, c.scale - scale), scale


class Segment(Symbols):
    def __init__(self, enveloped):
        super().__init__()
        self.enveloped = enveloped
        self.templates, self.strings, self.history = [], [None], b""
        self.sources, self.models = defaultdict(Zeros), defaultdict(Zeros)
        self.fields = defaultdict(lambda: Zeros(shared=Zeros(), choices=[Zeros(costs=[0] * 3) for _ in "os"]))
        self.next_offset = self.source = self.source_count = self.moves = self.last_hit = self.number = 0

    def body(self, cursor, rows):
        cursor.varint(), cursor.varint()
        content = b"\0"
        if packed := cursor.sized():
            known = zstandard.ZstdCompressionDict(self.history, zstandard.DICT_TYPE_RAWCONTENT)
            unpacker = zstandard.ZstdDecompressor(known if len(self.history) >= 8 else None)
            content = unpacker.decompress(zstandard.FRAME_HEADER + packed)
            self.history = (self.history + content)[-32768:]
        self.literals = Cursor(content)
        self.define()
        self.start(bytes(cursor.sized()))
        return [self.record() for _ in range(rows)]

    def define(self):
        for _ in range(self.literals.varint()):
            slots = re.findall(rb"([^\1-\10]*)([\1-\10]|\Z)", bytes(self.literals.sized()))
            takes = [mark not in (b"", b"\5") for _, mark in slots]
            fields = [self.literals.varint() + 3 if taking else None for taking in takes]
            self.templates.append([(text, mark, f) for (text, mark), f in zip(slots, fields, strict=True)])

    def head(self):
        """Return a record's offset and template, and whether its source is new."""
        offset = wrap(self.next_offset + self.signed(OFFSET, HEAD)) if self.enveloped else 0
        self.next_offset, before = offset + 1, self.sources[self.source]
        move = next((move for move in range(3) if self.bit(HEAD, 16 * move + (self.moves & 15))), 3)
        c = context(SOURCE, HEAD)
        s = self.symbol(c, c, 63) if move == 3 else (self.source, before.successor, self.source_count)[move]
        if s != self.source:
            before.successor = s
        fresh, c = s == self.source_count, context(TEMPLATE, HEAD)
        self.source, self.moves, self.source_count = (
            s,
            (self.moves << 2 | move) & 15,
            self.source_count + fresh,
        )
        t = (before if fresh else self.sources[s]).template
        if not self.bit(HEAD, 48 + fresh):
            t = self.symbol(c, refine(c, t), 63)
        self.sources[s].template, self.stamp, self.number = t, 0, self.number + 1
        return offset, t, fresh

    def record(self):
        offset, t, _ = self.head()
        self.stamp = shift(*self.token(0)[:2])
        key, headers = self.token(1), self.token(2)
        return key, self.value(self.templates[t]), self.stamp, offset, headers

    def value(self, slots):
        value, at, opened = b"", 0, []
        while at < len(slots):
            (text, mark, f), at = slots[at], at + 1
            token = None if f is None else self.token(f, mark[0] == LOOP)
            if mark == b"\7":
                return token
            value += text + (spell(*token) if isinstance(token, tuple) else token or b"")
            if mark == bytes([OPEN]):
                opened.append(at)
            elif mark == bytes([LOOP]) and token is None:
                opened.pop()
            elif mark == bytes([LOOP]):
                at = opened[-1]
        return value

    def token(self, f, is_loop=False):
        own = self.models[self.source, f]
        shared = not own.seen or self.fields[f].prefers_shared
        model, token = self.fields[f].shared if shared else own, None
        kind = self.loop(f, own) if is_loop else self.style(f, model, shared)
        if kind == TEXT:
            token = self.text(f, model, shared)
            own.text = model.text
        elif kind == DECIMAL:
            token = self.decimal(f, own, model, shared)
        if not own.seen:
            own.seen, own.hits, own.styles = True, 255, 255
        own.kind = kind
        return token

    def loop(self, f, own):
        own.last += 1
        if self.bit(f, 50 + (own.last == own.step) + 2 * (own.last == 1)):
            return TEXT
        own.step, own.last = own.last, 0
        return NULL

    def style(self, f, model, shared):
        same = self.bit(f, 32 + 8 * shared + (model.styles & 7))
        model.styles = (model.styles << 1 | same) & 255
        if not same:
            change = self.name(STYLE + (model.kind << 20), f)
            model.kind = min(change, 2)
            if change > 2:
                model.form, model.other_form = (
                    model.other_form if change == 3 else self.name(FORM, f) & 2**31 - 1,
                    model.form,
                )
            if change >= 2:
                rescale(model, reach(model.scale + self.signed(SCALE, f)))
        return model.kind

    def hit(self, f, model, shared):
        self.last_hit = self.bit(f, 16 * shared + 8 * self.last_hit + (model.hits & 7))
        model.hits = (model.hits << 1 | self.last_hit) & 255
        return self.last_hit

    def text(self, f, model, shared):
        if model.text > 0 and self.hit(f, model, shared):
            return self.strings[model.text]
        if self.bit(f, 48):
            model.text = self.known_string(f, model)
            return self.strings[model.text]
        remember, text = self.bit(f, 49), self.new_text(f)
        model.text = len(self.strings) if remember else 0
        self.strings += [text] * remember
        return text

    def known_string(self, f, model):
        return self.given(STRING, f, model.text, 63)

    def new_text(self, f):
        extent = self.name(LENGTH, f)
        length = extent - 2 if extent >= 2 else bytes(self.literals.rest()).index(b"\n") + 1
        return bytes(self.literals.take(length))[: length - (extent == 0)]

    def predict(self, c, predictor):
        def clock(t):
            return 0 if wrap(abs(c.last)) < 100000 else shift(t, digits(c.last) - digits(c.stamp))

        return wrap(c.last + (0, c.step, clock(self.stamp) - clock(c.stamp))[predictor])

    def follow(self, c, n):
        c.step, c.last, c.stamp = wrap(n - c.last), n, self.stamp

    def is_slow(self, c):
        return False

    def miss(self, f, usual):
        return self.given(MISS, f, usual, 3)

    def choose(self, g, c, n):
        slow = self.is_slow(c)
        for w in range(3):
            b = abs(wrap(n - self.predict(c, w))).bit_length()
            sign = b > 0 and not (slow and w != 1 and g.rises == 32)
            g.costs[w] += (256 * (b + sign) - g.costs[w]) >> (5 if slow else 3)
        g.rises = min(g.rises + 1, 32) if n >= c.last else 0
        w = int(g.costs[1] < g.costs[0])
        g.predictor = 2 if g.costs[2] + 128 < g.costs[w] else w
        return g.costs[g.predictor]

    def decimal(self, f, own, model, shared):
        field, form, scale = self.fields[f], model.form, model.scale
        n = self.predict(model, field.choices[shared].predictor)
        if self.hit(f, model, shared):
            model.misses = max(model.misses - 1, 0)
        else:
            negative, m = self.bit(f, 54 + shared), self.miss(f, model.magnitude >> 2)
            size = 4 * m.bit_length()
            model.magnitude = (3 * model.magnitude + size + 2) >> 2 if model.misses else size
            n = wrap(n + (-m - 1 if negative else m + 1))
            if n != self.predict(model, 2) or n == model.last:
                model.misses = min(model.misses + (128 if m >> 24 else 16), 2**14)
        settled = self.is_slow(own) and self.number % 512 >= 64
        if shared or not (settled or (own.hits & 15 == 15 and own.misses == 0)):
            for c in (own, field.shared):
                rescale(c, scale)
                c.form = form
            cost = self.choose(field.choices[1], field.shared, n)
            if own.seen:
                field.prefers_shared = cost + 256 < self.choose(field.choices[0], own, n)
            else:
                own.last = n
            self.follow(field.shared, n)
        self.follow(own, n)
        return (*strip(n, scale), form)


def spell(number, exponent, form):
    def has(bit):
        return form >> bit & 1

    def after(size):
        figures = f"{size % 1:f}"[2:].rstrip("0").ljust(form >> 2 & 31, "0")
        return ".,"[has(1)] + figures if figures else ""

    if has(0):
        zone, minutes, seconds = form >> 16 & 7, form >> 19 & 2047, Decimal(number).scaleb(exponent)
        whole = shift(number, exponent)
        time = datetime(1970, 1, 1) + timedelta(0, whole, minutes=-minutes if has(15) else minutes)
        text = time.date().isoformat().replace("-", "-/"[has(14)]) + f"{'T '[has(13)]}{time:%H:%M}" * has(11)
        text += f":{time:%S}{after(seconds - whole)}" * has(12)
        text += (
            "Z"
            if zone == 1
            else f"{'+-'[has(15)]}{minutes // 60:02}{':' * (zone == 6)}{minutes % 60:02}"[:zone]
        )
    else:
        shown = digits(number) + exponent - (form >> 23 & 31) if has(18) and number else 0
        size = Decimal(abs(number)).scaleb(exponent - shown)
        text = "-" if number < 0 or (number == 0 and has(17)) else "+" * has(16)
        text += str(int(size) or "").zfill(form >> 11 & 31) + after(size - int(size))
        figures = str(abs(shown)).zfill(3 if has(22) else 1 + has(21))
        text += ("eE"[has(19)] + ("-" if shown < 0 else "+" * has(20)) + figures) * has(18)
    return (" " * (form >> 7 & 15) + text).encode()


def decode(frames, version=Segment):
    """Return each record's key, value, timestamp, offset and packed headers."""
    records, rows = [], 0
    for frame in map(parse, frames):
        if frame.key:
            segment, body = version(frame.key.kind == 1), b""
        cursor = Cursor(frame.payload, 1)
        for _ in range(6 * segment.enveloped):
            cursor.varint()
        rows = rows if frame.rows is None else frame.rows
        body += cursor.rest()
        if rows:
            records += segment.body(Cursor(body), rows)
            body = b""
    return records
