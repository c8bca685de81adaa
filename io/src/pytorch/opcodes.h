#pragma once

// The opcodes of Python's pickle that are read, under the names that pickletools gives them.

namespace retape::detail::pickle {

enum class Opcode : char {
  proto = '\x80',
  frame = '\x95',
  stop = '.',
  mark = '(',

  none = 'N',
  newtrue = '\x88',
  newfalse = '\x89',
  binint = 'J',
  binint1 = 'K',
  binint2 = 'M',
  long1 = '\x8a',
  binfloat = 'G',
  binunicode = 'X',
  short_binunicode = '\x8c',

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

  binput = 'q',
  long_binput = 'r',
  memoize = '\x94',
  binget = 'h',
  long_binget = 'j',

  global = 'c',
  stack_global = '\x93',
  reduce = 'R',
  build = 'b',
  binpersid = 'Q',
};

}  // namespace retape::detail::pickle
