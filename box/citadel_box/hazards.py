# SPDX-License-Identifier: Apache-2.0
"""Files that tools on the host run or obey without being asked to. No such list is complete."""

import re
import stat

from .files import Version
from .places import is_within

GIT = r"(\.git|[^/]+\.git)/(.+/)?"
HAZARDS = {
    "git runs its hooks by itself": rf"{GIT}hooks(/.+)?|\.(husky|githooks)(/.+)?"
    r"|\.pre-commit-config\.ya?ml|\.?lefthook[^/]*",
    "git's configuration can name programs, which git then runs by itself": r"\.git"
    rf"|{GIT}(config[^/]*|commondir|gitdir|info(/attributes)?|alternates|git-rebase-todo)"
    r"|\.git(attributes|config|modules)|\.hg/hgrc",
    "a shell may run it by itself": r"\.envrc|\.direnv/.+|\.?mise[^/]*\.toml|\.(bash|zsh|ksh)rc"
    r"|\.(z|bash_)?profile|\.zshenv|\.(ba|z)sh_[a-z]+|bin/activate[^/]*",
    "an editor or a coding agent may run what it names": r"\.(vscode|idea|zed|devcontainer|claude"
    r"|cursor|codex|gemini)(/.+)?|\.mcp\.json|[^/]+\.code-workspace|\.devcontainer\.json"
    r"|\.dir-locals\.el|\.(exrc|n?vimrc|nvim\.lua|gdbinit|lldbinit)",
    "a CI service runs it once it is pushed": r"\.github/(workflows|actions)/.+|\.gitlab-ci\.ya?ml"
    r"|\.circleci/.+|jenkinsfile",
    "Python or pytest runs it by itself": r"(site|user)customize\.py|[^/]+\.pth|conftest\.py",
    "a package manager may run what it names": r"package\.json|\.(npm|yarn)rc[^/]*|\.pnpmfile\.cjs"
    r"|setup\.py|build\.rs|\.cargo/config[^/]*|rust-toolchain[^/]*|\.mvn/.+",
}
# Without regard to case, as some file systems have it.
PATTERNS = {why: re.compile(rf"/(?:{names})\Z", re.I | re.S) for why, names in HAZARDS.items()}
# A link in place of one of the folders above gives those names to files that are elsewhere.
WAYS = re.compile(
    r"/(\.git/.+|[^/]+\.git|\.(hg|direnv|circleci|cargo|mvn)|\.github(/(workflows|actions))?|bin)\Z",
    re.I | re.S,
)


def warnings_for(path: str, version: Version | None, policy_paths: list[str]) -> list[str]:
    if not version or version.kind == stat.S_IFDIR:
        return []
    found = [why for why, pattern in PATTERNS.items() if pattern.search(path)][:1]
    if not found and version.kind == stat.S_IFLNK and WAYS.search(path):
        found.append(
            "tools run what they find in a folder of this name, and this link stands for it"
        )
    if not found and path.lower().endswith("/head") and "/.git/" not in path:
        found.append("with objects/ and refs/ beside it, git takes its folder for a repository")
    if any(is_within(policy, path) for policy in policy_paths):
        found.append("it is the box's own policy from the next time that you give --policy")
    if version.mode & (stat.S_ISUID | stat.S_ISGID):
        found.append("it has a setuid or setgid bit, which is not published")
    return found
