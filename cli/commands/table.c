// SPDX-License-Identifier: Apache-2.0
#include "cli/commands/table.h"

#include "common/util/macros.h"

struct arguments given;

/* clang-format off */
#define JSON_OPTION { "json", 0, NULL, "print JSON", .flag = &given.json }
#define KEY_OPTION \
	{ "key", 0, "FILE", "the owner's key (else $CITADEL_KEY, else ~/.config/citadel/owner.key)", \
	  .text = &given.key }
#define STATE_OPTION \
	{ "state", 0, "DIR", "the monitor's folder (else " DEFAULT_STATE ")", .text = &given.state }
#define EVIDENCE_OPTION \
	{ "evidence", 0, "FILE", "for the monitor that 'citadel attest' wrote this of", \
	  .text = &given.evidence, .needs = "output", .excludes = "state" }
#define OUTPUT_OPTION(...) \
	{ "output", 'o', "ORDER", "only sign the order, to be carried to the host", \
	  .text = &given.output, __VA_ARGS__ }
#define AFTER_OPTION \
	{ "after", 0, "SERIAL", "sign with a higher serial than this, after a clock was ahead", \
	  .text = &given.after }
#define ORDER_OPTION(others) \
	{ "order", 0, "ORDER", "load an order that was signed elsewhere; needs no key", \
	  .text = &given.order, .excludes = "output key after " others }

const struct command commands[] = {
	{ "init", command_init, NONE, "",
	  "make the owner's key and provision a new monitor",
	  "A key that exists is used, never replaced. The monitor's public key is saved beside it.\n"
	  "Under SGX, citadel-verify must have verified the monitor first. On the host it needs root.",
	  "sudo citadel init",
	  { EVIDENCE_OPTION, OUTPUT_OPTION(.needs = "evidence"), ORDER_OPTION("evidence unverified"),
	    { "unverified", 0, NULL, "accept a monitor that is not under SGX",
	      .flag = &given.unverified },
	    STATE_OPTION, KEY_OPTION, JSON_OPTION } },
	{ "check", command_check, ONE, "FILE",
	  "validate a policy",
	  "Needs no kernel, monitor or privilege, and the policy's paths need not exist.\n"
	  "Warns of rows that are very wide or can never match. Refuses a policy that would lock out\n"
	  "the monitor.",
	  "citadel check policy.sql",
	  { { "print", 0, NULL, "print the rows as SQL, in their canonical spelling",
	      .flag = &given.print },
	    STATE_OPTION, JSON_OPTION } },
	{ "sign", command_sign, ONE, "FILE",
	  "make a signed bundle from a policy",
	  "Needs no kernel or monitor. Users and groups are looked up on this machine.",
	  "citadel sign policy.sql -o policy.bundle",
	  { { "output", 'o', "OUT", "where to write it (else FILE, with .bundle for .sql)",
	      .text = &given.output },
	    { "monitor", 0, "HEX", "the monitor's public key (else the one that init saved)",
	      .text = &given.monitor },
	    AFTER_OPTION, STATE_OPTION, KEY_OPTION, JSON_OPTION } },
	{ "apply", command_apply, ONE, "FILE",
	  "put a policy in force and label its paths",
	  "FILE is a signed bundle, or SQL to be signed now. It replaces the whole policy.\n"
	  "Needs root.",
	  "sudo citadel apply policy.sql",
	  { { "dry-run", 0, NULL, "only show what would change; needs no key",
	      .flag = &given.dry_run },
	    STATE_OPTION, KEY_OPTION, JSON_OPTION } },
	{ "policy", command_policy, NONE, "",
	  "print the policy in force",
	  "The SQL applies again unchanged. Needs root.",
	  "sudo citadel policy >policy.sql",
	  { JSON_OPTION } },
	{ "refresh", command_refresh, NONE, "",
	  "find the policy's programs and folders again",
	  "For after an upgrade, or a boot that made /run afresh. Needs root and no key, but the\n"
	  "policy must have the setting refresh on. It is refused on a hardened host.",
	  "sudo citadel refresh",
	  { { "quiet", 'q', NULL, "for hooks: do and say nothing where it is not allowed",
	      .flag = &given.quiet },
	    JSON_OPTION } },
	{ "run", command_run, COMMAND_LINE, "-- CMD [ARG]...",
	  "run a command under a label",
	  "CMD gets a labelled TMPDIR, and can never remove a secrecy tag or add an integrity tag.\n"
	  "Exits as CMD does; or 125 if it could not be started, 126 if it could not be executed,\n"
	  "127 if it was not found.",
	  "citadel run --secrecy medical --output report.txt -- python3 analyse.py",
	  { { "secrecy", 0, "TAG", "add a secrecy tag; may be repeated", .list = &given.secrecy },
	    { "integrity", 0, "TAG", "add an integrity tag; may be repeated",
	      .list = &given.integrity },
	    { "output", 0, "FILE", "send standard output and error to FILE, under the label",
	      .text = &given.output },
	    { "isolate", 0, NULL, "give it its own /tmp, home folder, processes and network",
	      .flag = &given.isolate },
	    { "listen", 0, "PORT", "with --isolate, forward this port of the host; may be repeated",
	      .list = &given.listen },
	    { "keep", 0, "PATH", "with --isolate, leave PATH in view as it is; may be repeated",
	      .list = &given.keep, .needs = "isolate" },
	    { "chdir", 0, "DIR", "start it in DIR, which may be labelled", .text = &given.chdir },
	    { "private-tmp", 0, NULL, "give it an empty, labelled /tmp and /dev/shm",
	      .flag = &given.private_tmp },
	    { "private-net", 0, NULL, "give it a labelled network with only a loopback device",
	      .flag = &given.private_net } } },
	{ "box", command_box, PASSED_ON, "run|diff|publish|why|log|flows|stop|remove|list ...",
	  "run a job on your own files in a small virtual machine",
	  "Needs no root, and no Citadel in this machine's kernel. Nothing on this machine changes\n"
	  "until you publish it. 'citadel box run --help' and the like give each action's options.",
	  "citadel box run shop --in .:project --in .env:production -- ./agent\n"
	  "  citadel box diff shop\n"
	  "  citadel box publish shop src/",
	  { { 0 } } },
	{ "home", command_home, ONE, "list | remove",
	  "manage what isolated runs wrote to your home folder",
	  "'run --isolate' keeps those writes in one layer for each label. Removing a layer deletes\n"
	  "them, and needs 'add' on its tags. Your real files are not touched.",
	  "citadel home remove --secrecy medical",
	  { { "secrecy", 0, "TAG", "a secrecy tag of the layer to remove; may be repeated",
	      .list = &given.secrecy },
	    { "integrity", 0, "TAG", "an integrity tag of that layer; may be repeated",
	      .list = &given.integrity },
	    { "unlabelled", 0, NULL, "the layer of runs that have no tag", .flag = &given.unlabelled,
	      .excludes = "secrecy integrity" },
	    JSON_OPTION } },
	{ "unit", command_unit, ONE, "UNIT",
	  "have systemd run a service under a label",
	  "It writes a drop-in that starts each of the service's commands through 'citadel run'.\n"
	  "Apply the policy first, and restart the service afterwards. Needs root.",
	  "sudo citadel unit --secrecy medical nginx",
	  { { "secrecy", 0, "TAG", "add a secrecy tag; may be repeated", .list = &given.secrecy },
	    { "integrity", 0, "TAG", "add an integrity tag; may be repeated",
	      .list = &given.integrity },
	    { "isolate", 0, NULL, "as for 'citadel run'", .flag = &given.isolate },
	    { "listen", 0, "PORT", "as for 'citadel run'", .list = &given.listen },
	    { "private-tmp", 0, NULL, "as for 'citadel run'", .flag = &given.private_tmp },
	    { "private-net", 0, NULL, "as for 'citadel run'", .flag = &given.private_net },
	    { "print", 0, NULL, "only print the drop-in", .flag = &given.print },
	    { "remove", 0, NULL, "remove the drop-in", .flag = &given.undo,
	      .excludes = "secrecy integrity isolate listen private-tmp private-net print" } } },
	{ "oci", command_oci, COMMAND_LINE, "-- ARG...",
	  "start containers under a label, as a runtime for podman",
	  "Podman calls it as the program citadel-oci, and it calls crun or runc. A container gets\n"
	  "the secrecy tags of its volumes, and those in the annotation citadel.secrecy.",
	  "podman run --runtime citadel -v /srv/records:/data debian ls /data\n"
	  "  citadel oci -- --version",
	  { { 0 } } },
	{ "label", command_label, SEVERAL, "PATH...",
	  "change the labels of files",
	  "You must own the files, and nothing may have them open. A symbolic link is followed,\n"
	  "except with -r or --no-dereference.",
	  "citadel label -r --add medical results",
	  { { "add", 0, "TAG", "add a tag; may be repeated", .list = &given.add },
	    { "remove", 0, "TAG", "remove a tag; may be repeated", .list = &given.remove },
	    { "recursive", 'r', NULL, "also everything below each PATH", .flag = &given.recursive },
	    { "no-dereference", 0, NULL, "change a symbolic link itself",
	      .flag = &given.no_dereference },
	    { "dry-run", 0, NULL, "only look for links that reach outside each tree",
	      .flag = &given.dry_run, .needs = "recursive" },
	    JSON_OPTION } },
	{ "publish", command_publish, SEVERAL, "FILE DEST",
	  "make a logged, unlabelled copy of a file",
	  "You need 'remove' on each of its secrecy tags. DEST is never replaced. With --sha256, what\n"
	  "leaves is what you reviewed, whatever has happened to FILE since.",
	  "citadel publish results/summary.txt /srv/public --sha256 $digest",
	  { { "sha256", 0, "HEX", "refuse unless the bytes have this digest", .text = &given.sha256 },
	    JSON_OPTION } },
	{ "tag", command_tag, SEVERAL, "create NAME... | list [FAMILY]",
	  "make tags in a family, or list those that were made",
	  "Making one needs 'create' on its family. For the family's own name, one is picked at random.\n"
	  "You see your own tags; root sees all.",
	  "citadel tag create customer/acme",
	  { JSON_OPTION } },
	{ "token", command_token, ANY, "TAG",
	  "sign a token, for the rows that name a key:",
	  "It is for one tag and one monitor, and works once. Needs no kernel if --monitor is given.",
	  "citadel token --key auth.key --expires 10m customer/acme",
	  { { "key", 0, "FILE", "the key to sign with (else the owner's)", .text = &given.key },
	    { "expires", 0, "TIME", "how long it lasts, such as 90s, 2h or 7d (else 5m)",
	      .text = &given.expires },
	    { "monitor", 0, "HEX", "the monitor's public key (else the saved one, else this machine's)",
	      .text = &given.monitor },
	    { "public-key", 0, NULL, "print the key's public half, making the key if it is absent",
	      .flag = &given.public_key, .needs = "key", .excludes = "expires monitor" },
	    JSON_OPTION } },
	{ "secret", command_secret, ANY, "set NAME | remove NAME | list",
	  "keep a secret for the gateway to put in requests",
	  "The value comes on standard input, and nothing shows it again. A row of credentials says\n"
	  "where it goes. A change needs the owner's key. On the host it needs root.",
	  "sudo citadel secret set api <token.txt",
	  { OUTPUT_OPTION(), ORDER_OPTION(""), AFTER_OPTION, KEY_OPTION, JSON_OPTION } },
	{ "ls", command_ls, SEVERAL, "PATH...",
	  "show the labels of files",
	  "A directory or a symbolic link is shown itself.",
	  "citadel ls /srv/records report.txt",
	  { { "dereference", 'L', NULL, "show what a symbolic link points to",
	      .flag = &given.dereference },
	    JSON_OPTION } },
	{ "ps", command_ps, ANY, "[PID]...",
	  "show the labels of processes",
	  "Without a PID it lists those that have a label. A process's command is as secret as the\n"
	  "process is.",
	  "citadel ps --all",
	  { { "all", 'a', NULL, "also those that have no label", .flag = &given.all },
	    JSON_OPTION } },
	{ "status", command_status, NONE, "",
	  "show the state of the kernel and the monitor",
	  "Says what is wrong and what to do. For root it also looks for programs that were replaced\n"
	  "and files that lack their label. Exits 0 if the monitor is connected and its lease is live.",
	  "sudo citadel status --all-files",
	  { { "all-files", 0, NULL, "look at every file under the policy's paths, however many",
	      .flag = &given.all },
	    { "check", 0, NULL, "look at every file, and exit 1 on any finding; needs root",
	      .flag = &given.check },
	    STATE_OPTION, JSON_OPTION } },
	{ "why", command_why, ANY, "[QUESTION]",
	  "explain the last refusal, or say whether something would be allowed",
	  "A refusal is as secret as the process that was refused. To see it you need the owner's\n"
	  "key and root, or the right to take on its label and print.\n"
	  "QUESTION is read, write or create PATH; connect ADDRESS:PORT or /SOCKET; accept PORT;\n"
	  "host:NAME[:PORT]; [METHOD] https://NAME/PATH; output; or add or remove TAG.\n"
	  "With --policy it needs no kernel, monitor or privilege.\n"
	  "It exits 0 for allowed, 1 for refused, and 2 if there is no answer.",
	  "citadel why --policy policy.sql --user alice --secrecy medical connect 10.0.0.7:443",
	  { { "count", 'n', "N", "explain the last N, up to 8", .text = &given.count },
	    { "policy", 0, "FILE", "ask this SQL or bundle (else the policy in force)",
	      .text = &given.policy },
	    { "user", 0, "USER", "the process's user (else you)", .text = &given.user },
	    { "group", 0, "GROUP", "one of its groups (else the user's own); may be repeated",
	      .list = &given.groups },
	    { "program", 0, "FILE", "the program that it runs, as the policy names it",
	      .text = &given.program },
	    { "secrecy", 0, "TAG", "a secrecy tag that it has; may be repeated",
	      .list = &given.secrecy },
	    { "integrity", 0, "TAG", "an integrity tag that it has; may be repeated",
	      .list = &given.integrity },
	    { "token", 0, "KEY:TAG", "it has presented a token from this key, for this tag",
	      .text = &given.token },
	    { "file-tag", 0, "TAG", "a tag of the file, beside those from paths; may be repeated",
	      .list = &given.file_tags },
	    { "at", 0, "TIME", "ask as of this date (else now)", .text = &given.at },
	    KEY_OPTION, JSON_OPTION } },
	{ "flows", command_flows, ANY, "[FILE]",
	  "show every way that a tag can leave, and through whom",
	  "For an integrity tag it shows the ways in. FILE is SQL or a bundle, and needs no kernel,\n"
	  "monitor or privilege. Without it, root sees the policy in force and its run-time tags.\n"
	  "Other users see the rows that name them, and all those on the tags that they made.",
	  "citadel flows policy.sql --dot | dot -Tsvg >flows.svg",
	  { { "tag", 0, "TAG", "only this tag or family; may be repeated", .list = &given.tags },
	    { "dot", 0, NULL, "print a Graphviz picture", .flag = &given.dot, .excludes = "json" },
	    JSON_OPTION } },
	{ "log", command_log, NONE, "",
	  "read, export or verify the audit log",
	  "Reading needs the owner's key, verifying only the monitor's public key, and exporting no\n"
	  "key. On the host it needs root, but any user can ask for the --rows of their own runs.",
	  "sudo citadel log --kind refusal --since 1h",
	  { { "kind", 0, "KIND", "only entries of this kind, such as refusal; may be repeated",
	      .list = &given.kinds },
	    { "user", 0, "USER", "only entries about this user", .text = &given.user },
	    { "tag", 0, "TAG", "only entries that name this tag", .text = &given.tag },
	    { "since", 0, "TIME", "only entries from this date on, or this recent, such as 10m",
	      .text = &given.since },
	    { "count", 'n', "N", "only the last N", .text = &given.count },
	    { "follow", 'f', NULL, "go on printing entries as they come", .flag = &given.follow },
	    { "rows", 0, NULL, "print as SQL the rows that were missing since the last apply",
	      .flag = &given.rows, .excludes = "count follow verify export" },
	    { "old-key", 0, "FILE", "a key from before a rotation; may be repeated",
	      .list = &given.old_keys },
	    { "verify", 0, NULL, "look for an edit, a gap or a cut-off end", .flag = &given.verify,
	      .excludes = "kind user tag since count follow old-key" },
	    { "export", 0, "FILE", "write the log and its signed end to FILE", .text = &given.export,
	      .excludes = "kind user tag since count follow old-key verify from monitor key" },
	    { "from", 0, "FILE", "use an export instead of this machine's log", .text = &given.from,
	      .excludes = "follow state" },
	    { "nonce", 0, "HEX", "the 32 bytes that show an export to be fresh",
	      .text = &given.nonce },
	    { "monitor", 0, "HEX", "the monitor's public key (else the one that init saved)",
	      .text = &given.monitor },
	    STATE_OPTION, KEY_OPTION, JSON_OPTION } },
	{ "attest", command_attest, NONE, "",
	  "fetch the monitor's evidence, for citadel-verify, init or recover",
	  "Without SGX it still writes the evidence, but nothing is attested and it exits 1.\n"
	  "Needs root, and no key.",
	  "sudo citadel attest --nonce $nonce -o evidence.json",
	  { { "nonce", 0, "HEX", "the verifier's 32 bytes (else random ones)", .text = &given.nonce },
	    { "output", 'o', "FILE", "where to write it (else standard output)",
	      .text = &given.output },
	    STATE_OPTION } },
	{ "recover", command_recover, NONE, "",
	  "give a locked monitor its data key back",
	  "Under SGX, citadel-verify must have verified the monitor first. On the host it needs root.",
	  "sudo citadel recover",
	  { EVIDENCE_OPTION, OUTPUT_OPTION(.needs = "evidence"), ORDER_OPTION("evidence"),
	    STATE_OPTION, KEY_OPTION, JSON_OPTION } },
	{ "rotate", command_rotate, NONE, "",
	  "replace the owner's key",
	  "Keep the old key safe: it still opens old backups and old blocks of the log. On the host\n"
	  "it needs root.",
	  "sudo citadel rotate --new-key next.key",
	  { { "new-key", 0, "FILE", "the next owner's key, which is made if it is absent",
	      .text = &given.new_key },
	    OUTPUT_OPTION(), ORDER_OPTION("new-key"), AFTER_OPTION, KEY_OPTION, JSON_OPTION } },
	{ "repair", command_repair, ANY, "PATH...",
	  "label files whose label is unknown or damaged",
	  "Other files stay as they are. A symbolic link is followed, except with -r. With -o there\n"
	  "is no PATH, and with --order there is one. On the host it needs root.",
	  "sudo citadel repair -r --secrecy medical /srv/records",
	  { { "secrecy", 0, "TAG", "a secrecy tag of the label; may be repeated",
	      .list = &given.secrecy },
	    { "integrity", 0, "TAG", "an integrity tag of the label; may be repeated",
	      .list = &given.integrity },
	    { "unlabelled", 0, NULL, "give them the empty label", .flag = &given.unlabelled,
	      .excludes = "secrecy integrity" },
	    { "recursive", 'r', NULL, "also everything below each PATH", .flag = &given.recursive },
	    OUTPUT_OPTION(.excludes = "recursive"), ORDER_OPTION("secrecy integrity unlabelled"),
	    AFTER_OPTION, KEY_OPTION, JSON_OPTION } },
};
/* clang-format on */

const size_t command_count = ARRAY_SIZE(commands);
