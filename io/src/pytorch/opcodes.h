#pragma once

// The opcodes of Python's pickle that are read, under the names that pickletools gives them.

namespace retape::detail::pickle {

enum class Opcode : char {
  proto = '\x80',
  frame = '\x95',
  stop = '.',
  mark = '(',
  pop = '0',
  pop_mark = '1',

  none = 'N',
  newtrue = '\x88',
  newfalse = '\x89',
  int_ = 'I',
  binint = 'J',
  binint1 = 'K',
  binint2 = 'M',
  long1 = '\x8a',
  long4 = '\x8b',
  binfloat = 'G',
  binunicode = 'X',
  short_binunicode = '\x8c',
  binunicode8 = '\x8d',
  binstring = 'T',
  short_binstring = 'U',
  binbytes = 'B',
  short_binbytes = 'C',
  binbytes8 = '\x8e',
  bytearray8 = '\x96',

  empty_tuple = ')',
  tuple = 't',
  tuple1 = '\x85',
  tuple2 = '\x86',
  tuple3 = '\x87',
  empty_list = ']',
  append = 'a',
  appends = 'e',
  empty_dict = '}',
  setitem = 's',
  setitems = 'u',
  empty_set = '\x8f',
  additems = '\x90',
  frozenset = '\x91',

  binput = 'q',
  long_binput = 'r',
  memoize = '\x94',
  binget = 'h',
  long_binget = 'j',

  global = 'c',
  stack_global = '\x93',
  reduce = 'R',
  newobj = '\x81',
  newobj_ex = '\x92',
  obj = 'o',
  build = 'b',
  binpersid = 'Q',
};

}  // namespace retape::detail::pickle
