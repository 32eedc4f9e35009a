#pragma once

#include <string>

#include <tributary/comm/world.hpp>

namespace tributary::comm {

/// A rule that gives each rank a colour. The ranks of one colour are a group.
class Split {
 public:
  /// "MOD 4", "& 0x7", "node" or "rail", in any letter case. Anything else is an InputError that begins with `origin`.
  Split(const std::string& text, const std::string& origin);

  /// One spelling for each rule.
  std::string text() const;
  /// Collective.
  int colour(const World& world) const;
  bool is_by_node() const { return rule_ == Rule::node; }

 private:
  enum class Rule { bit_and, bit_or, modulo, quotient, node, rail };
  Rule rule_ = Rule::node;
  int value_ = 0;
};

/// This rank's part of a split world.
struct Group {
  /// Collective over `all`.
  Group(const World& all, const Split& split);

  int colour;
  World world;
  int count;         ///< of all the groups
  std::string name;  ///< "group 1 (ranks 1, 3)"
};

}  // namespace tributary::comm
