"""What version 2 adds to the slow decoder of reference.py, likewise from docs/format-records.md."""

import re
from collections import defaultdict
from typing import NamedTuple

import msgspec

from tests.codec.records.reference import (
    DECIMAL,
    HEAD,
    LABEL,
    MISS,
    NEXT,
    RUN,
    RUNG,
    SHIFT,
    SOURCE,
    TEXT,
    Segment,
    Zeros,
    context,
    mix,
    place,
    reach,
    refine,
    shift,
    strip,
    wrap,
)
from tests.codec.records.reference_spellings import prefix, spell_in

END, VALUE, TAG, OPEN, OPAQUE = 0, 1, 2, 5, 7
NEST, CLOSE, SPLIT, BLANK, NAME, METRIC, BASE_TAG = range(9, 16)
NONE, LATEST, OWN, PAIRED = range(4)
IN_HEADERS, LABELLED, SERIES, NAMING, JOINED, DETACHED = (1 << bit for bit in range(22, 28))
SPARE = -1


class Scope(NamedTuple):
    s: int
    series: int
    is_new: bool
    is_new_series: bool
    names: tuple = ()


def unzigzag(n):
    return n >> 1 ^ -(n & 1)


def guess(u):
    return u.other if u.run == u.span else u.next


def judge(u, right):
    u.doubt = max(u.doubt - 1, 0) if right else min(u.doubt + 16, 64)


def note(u, n):
    if u.next in (0, n):
        u.next, u.run = n, min(u.run + 1, 2**30)
    elif n == u.other and u.run == 0:
        u.other, u.next, u.run, u.span = u.next, n, 2, 0
    else:
        u.other, u.span, u.run = n, u.run, 0


def count(t, k, size):
    if t[15] > 2**15:
        t[:] = [(t[i] >> 1) + min(i + 1, size) for i in range(16)]
    t[k:] = [each + 64 for each in t[k:]]


def primer():
    def definitions(n):
        names, texts = [b"%d" % k for k in range(n)], [b"", *[b","] * (n - 1), b"\n"]
        slots = texts, b"\1" * n + b"\0", [0] * (n + 1), [8, *[1] * (n - 1), -4 - n]
        return msgspec.msgpack.encode([0, [], list(range(5, n + 5)), names, *slots, [], []])

    return b"".join(definitions(n) for n in range(16, 0, -1))


class Chains(Segment):
    def __init__(self, enveloped):
        super().__init__(enveloped)
        self.history = b"" if enveloped else primer()
        self.slots, self.labels = [Zeros(successor=Zeros())], defaultdict(Zeros)
        self.highest = self.label_count = 0
        self.columns, self.tags = {}, []
        self.children, self.own_successors, self.memos, self.tables, self.patterns = {}, {}, {}, {}, {}

    def define(self):
        if not (packed := self.literals.sized()):
            return
        idle, _, _, _, texts, roles, spellings, steps, references, _ = msgspec.msgpack.decode(packed)
        if idle:
            self.evict(idle)
        f = 0
        for text, role, spelling, step in zip(texts, roles, spellings, steps, strict=True):
            f += step
            self.slots.append(Zeros(text=text, role=role, spelling=spelling, field=f, successor=Zeros()))
        for f, *items in references:
            names = "other", "kind", "ladder", "shift", "scale", "offset"
            self.fields[f].reference = Zeros(**dict(zip(names, items, strict=True)))

    def record(self):
        offset, _, fresh = self.head()
        steady, at, s = self.bit(HEAD, 66), 0, self.source
        self.wrapped, self.strings_before, self.sources[s].record = False, len(self.strings), self.number
        scope = Scope(s, s, fresh, fresh)
        scopes, key, absent = [Zeros(now=scope, first=scope)], None, False
        value, headers = bytearray(), None
        while at == 0 or self.slots[at].role != END:
            slot = self.slots[at := self.follow_slot(at, scopes[-1].now.s, steady)]
            token = None if slot.role in (END, OPEN, NEST, CLOSE, SPLIT, BLANK) else self.take(slot, scopes)
            if slot.field == 0:
                self.stamp = shift(*token[:2])
                continue
            if slot.field == 1:
                key = token
                continue
            if slot.spelling & IN_HEADERS and headers is None:
                headers = bytearray()
            absent |= slot.role == OPAQUE and token is None
            self.write(headers if slot.spelling & IN_HEADERS else value, slot, token, scopes)
        return key, None if absent else bytes(value), self.stamp, offset, headers

    def write(self, out, slot, token, scopes):
        def close():
            scope = scopes.pop()
            size = scope.items if scope.prefix >= 7 else len(out) - scope.start
            out[scope.start : scope.start] = prefix(scope.prefix, size)

        while slot.role == END and len(scopes) > 1:
            close()
        out += slot.text
        scopes[-1].items += slot.role not in (CLOSE, SPLIT)
        if slot.role == CLOSE:
            close()
        elif slot.role in (OPEN, NEST):
            scope = self.enter(slot, scopes[-1].now)
            scopes.append(Zeros(now=scope, first=scope, start=len(out), prefix=slot.spelling >> 9 & 15))
        elif slot.role == SPLIT:
            scopes[-1].now = self.enter(slot, scopes[-1].first)
        elif slot.role not in (END, BLANK):
            text = spell_in(slot.spelling, *token) if isinstance(token, tuple) else token or b""
            out += prefix(slot.spelling >> 9 & 15, len(text)) + text

    def enter(self, slot, scope):
        if not slot.spelling & LABELLED:
            return scope
        parent = SPARE if slot.spelling & DETACHED else scope.s
        label = self.label(slot.field, self.sources[parent])
        s = self.children.setdefault((parent, label), self.source_count)
        scope = scope._replace(s=s, is_new=s == self.source_count)
        self.sources[s].record, self.source_count = self.number, self.source_count + scope.is_new
        if slot.spelling & SERIES:
            scope = scope._replace(series=s, is_new_series=scope.is_new)
        return scope._replace(names=(*scope.names, label)) if slot.spelling & NAMING else scope

    def trusted(self, u, f, i):
        return u.doubt <= 32 and self.bit(f, i + (3 if u.next == 0 else (u.doubt + 15) // 16))

    def follow_slot(self, at, s, steady):
        slot, new = self.slots[at], self.highest + 1
        u, f = slot.successor, slot.field
        if u.next and not slot.branches:
            if steady or self.bit(HEAD, 64):
                return u.next
            u.run = 2**20
        mine = self.own_successors.setdefault((s, at), Zeros(**vars(u))) if slot.branches else u
        g = guess(mine) if u.next else new
        right = self.bit(HEAD, 65) if u.next == 0 else slot.branches and self.trusted(u, f, 64)
        n = g if right else self.given(NEXT, f, at, 63) or new
        if mine is not u:
            note(mine, n)
        slot.branches, self.highest = u.next > 0, max(self.highest, n)
        judge(u, n == g)
        note(u, n)
        return n

    def label(self, f, parent):
        last, field, new = parent.label, self.fields[f], self.label_count + 1
        u = self.labels[last]
        g = guess(u) if u.next else last + 1
        if self.trusted(u, f, 68):
            n = g
        elif field.order > 0:
            m = self.given(LABEL, f, last, 63)
            n = last + unzigzag(m - 1) if m else new
        else:
            n = self.given(SOURCE, f, last if new <= 32 else -1, 63) or new
        field.order = max(-16, min(field.order + (1 if 0 < n - last <= 8 else -2), 16))
        judge(u, n == g)
        note(u, n)
        parent.label, self.wrapped, self.label_count = n, n <= last, max(self.label_count, n)
        return n

    def take(self, slot, scopes):
        f, s, scope = slot.field, scopes[-1].now.s, scopes[-1].now
        field, own, token = self.fields[f], self.models[s, f], None
        reference = field.reference or Zeros()
        shared = not own.seen or field.prefers_shared or (reference.kind, reference.other) == (LATEST, f)
        model = field.shared if shared else own
        if reference.kind or reference.ladder:
            token = self.refer(f, s, own, model)
        kind = DECIMAL if token else self.style(f, model, shared)
        if kind == TEXT:
            token = self.text(f, model, shared)
            own.text = model.text
        elif kind == DECIMAL:
            token = token or self.decimal(f, own, model, shared)
            own.latest = field.latest = token[:2]
            field.place = self.number, s
            if reference.kind == PAIRED:
                self.memos[field.memo >> 1 & 65535] = field.memo, field.latest
        if not own.seen:
            own.seen, own.hits, own.styles = True, 255, 255
        if slot.role == VALUE and kind == DECIMAL and f >= 3 and not token[2] & 1:
            self.columns.setdefault((scope.series, scope.names, f), s)
        scope = scopes[-2:][0].now if slot.role == BASE_TAG else scope
        if kind == TEXT and slot.role == NAME and scope.is_new:
            self.tags.append(Zeros(source=s, text=model.text))
        if kind == TEXT and slot.role in (TAG, METRIC, BASE_TAG) and scope.is_new_series:
            self.tags.append(Zeros(source=scope.series, text=model.text))
        own.kind = kind
        return token

    def refer(self, f, s, own, model):
        field, to = self.fields[f], self.fields[f].reference
        later, known = field.place == (self.number, s), to.kind != NONE
        n, e = self.fields[to.other].latest or (0, 0)
        if to.kind == OWN:
            known = (s, to.other) in self.models
            n, e = (known and self.models[s, to.other].latest) or (0, 0)
        if to.kind == PAIRED:
            hashed = mix(mix(mix(s ^ f - to.other << 32) ^ n) ^ e) | 1
            field.memo = 0 if to.other == f and not later else hashed
            key, (n, e) = self.memos.get(field.memo >> 1 & 65535, (0, (0, 0)))
            known = field.memo != 0 and key == field.memo
        e += to.shift * (n != 0)
        if to.offset:
            n, e = strip(wrap(shift(n, e - to.scale) + to.offset), to.scale)
        if model.kind != DECIMAL:
            return None
        right = False
        if known:
            i = 96 + (own.referred & 3) + 4 * self.last_hit + 8 * self.wrapped + 16 * later
            right = self.last_hit = self.bit(f, i)
            own.referred = (own.referred << 1 | right) & 255
        if not right and to.ladder and later and (right := self.bit(f, 74)):
            r, (m, p) = self.given(RUNG, f, field.rung, 5), field.latest
            field.rung = r if r < 4 else 2 * r.bit_length() + (r & 1)
            n, e = strip(wrap(shift(m, p - to.scale) + unzigzag(r)), to.scale)
        if right:
            own.form = model.form
        return (n, reach(e), model.form) if right else None

    def known_string(self, f, model):
        if len(self.strings) > self.strings_before and self.bit(f, 72):
            return len(self.strings) - 1 - self.name(SHIFT + 2**20, f)
        return super().known_string(f, model)

    def new_text(self, f):
        if f in self.patterns and self.bit(f, 73):
            pattern, plans = self.patterns[f]
            runs = [run for run in re.finditer(rb"[0-9a-fA-F]+", pattern) if is_run(run[0])][:62]
            text, at = b"", 0
            for i, run in enumerate(runs):
                text, at = text + pattern[at : run.start()] + self.run(f, i, plans, run[0]), run.end()
            text += pattern[at:]
        else:
            text = super().new_text(f)
        if len(text) <= 1024 and (f in self.patterns or len(self.patterns) < 4096):
            self.patterns[f] = text, self.patterns[f][1] if f in self.patterns else [0] * 62
        return text

    def tree(self, f, d, bits):
        node = 1
        for _ in range(bits):
            node = 2 * node + self.bit(place(refine(context(RUN, f), d)) + node)
        return node - 2**bits

    def run(self, f, i, plans, old):
        if not self.tree(f, 4 * i + 2, 1):
            plans[i] = self.given(RUN, f, 4 * i, 63)
        mode, kept = plans[i] & 3, plans[i] >> 2 & 1023
        if mode == 0:
            return old
        if mode == 1:
            last = re.search(rb"[0-9]{0,18}\Z", old)[0]
            number = int(last or 0) + unzigzag(self.given(RUN, f, 4 * i + 1, 3))
            return old[: len(old) - len(last)] + (b"%d" % number).zfill(len(last) * last.startswith(b"0"))
        fresh = len(old) + unzigzag(plans[i] >> 12) - kept
        figures = b"%x" % self.tree(f, 4 * i + 3, 4) if fresh else b""
        while k := min(fresh - len(figures), 8):
            figures += b"%0*x" % (k, self.raw(4 * k))
        return old[:kept] + (figures.upper() if mode == 3 else figures)

    def is_slow(self, c):
        return c.misses > 1024

    def pick(self, t):
        unit = self.range // t[15]
        k = sum(each <= min(self.code // unit, t[15] - 1) for each in t)
        first = t[k - 1] if k else 0
        self.narrow(unit, first, t[k] - first)
        return k

    def miss(self, f, usual):
        def table(name, n, first):
            if (key := (f % 1024, name, n)) not in self.tables:
                self.tables[key] = [first(i) for i in range(16)]
            return self.tables[key]

        least = max(usual - 7, 0) & ~3
        w = table("windows", least, lambda i: 8 * (i + 1))
        t = table("lengths", usual, lambda i: (w[i] * (2**24 // w[15]) >> 16) + i + 1)
        count(t, k := self.pick(t), 16)
        count(w, k, 16)
        n = (self.given(MISS, f, usual, 63) if k == 15 else least + k) & 63
        b = max(0, min(n - 1, 3))
        rest, t = max(n - 1 - b, 0), table("tops", n, lambda i: 64 * min(i + 1, 2**b))
        count(t, k := self.pick(t), 2**b)
        return (min(n, 1) << b | k) << rest | self.raw(rest)

    def evict(self, idle):
        stays = {s for s in range(self.source_count) if self.sources[s].record > self.number - idle}
        needs = [(series, s) for (series, *_), s in self.columns.items()]
        needs += [(child, parent) for (parent, _), child in self.children.items() if parent != SPARE]
        while more := {needed for s, needed in needs if s in stays} - stays:
            stays |= more
        new = {s: n for n, s in enumerate(sorted(stays))}
        self.source, self.source_count, self.memos = new.get(self.source, 0), len(new), {}
        new[SPARE] = SPARE
        self.sources = defaultdict(Zeros, {new[s]: each for s, each in self.sources.items() if s in new})
        for each in self.sources.values():
            each.successor = new.get(each.successor, 0)
        self.columns = {(new[s], *rest): new[at] for (s, *rest), at in self.columns.items() if s in new}
        self.tags = [Zeros(source=new[tag.source], text=tag.text) for tag in self.tags if tag.source in new]
        self.children = {(new[s], n): new[child] for (s, n), child in self.children.items() if child in new}
        self.models = defaultdict(Zeros, {(new[s], f): c for (s, f), c in self.models.items() if s in new})
        self.own_successors = {(new[s], at): u for (s, at), u in self.own_successors.items() if s in new}
        users = [*self.models.values(), *(field.shared for field in self.fields.values()), *self.tags]
        kept = sorted({0, *(each.text for each in users)})
        self.strings, numbers = [self.strings[n] for n in kept], {old: n for n, old in enumerate(kept)}
        for each in users:
            each.text = numbers[each.text]


def is_run(figures):
    return len(figures) >= 4 or not figures.isalpha()
