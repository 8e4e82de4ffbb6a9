/* SPDX-License-Identifier: Apache-2.0 */
/*
 * How `citadel oci` has a container start with citadel-enter, as root and with the capabilities
 * below:
 *
 *	citadel-enter [OPTION]... -- CMD [ARG]...
 *
 *	-j		join the container's labelled namespaces, and do not make them
 *	-r		the root is read-only, and needs no layer
 *	-n		make a labelled network
 *	-t PATH		put a labelled tmpfs there
 *
 * The rest say what the runtime would otherwise have done for CMD itself:
 *
 *	-u UID  -d FOLDER  -a APPARMOR_PROFILE
 *	-b, -e, -i, -p, -m NAME,...	its bounding, effective, inheritable, permitted and ambient
 *sets -H				set HOME from /etc/passwd
 */
#ifndef CITADEL_ENTER_PROTOCOL_H
#define CITADEL_ENTER_PROTOCOL_H

/* From the folder that `citadel` is in. */
#define ENTER_HELPER "../libexec/citadel-ifc/citadel-enter"

/* In the container. The first is a folder of the user's who starts it; the layer has its label. */
#define ENTER_SHARE "/dev/.citadel"
#define ENTER_PROGRAM ENTER_SHARE "/enter"
#define ENTER_LAYER ENTER_SHARE "/layer"

#define ENTER_CAPABILITIES                                                                        \
	"CAP_CHOWN", "CAP_DAC_OVERRIDE", "CAP_FOWNER", "CAP_FSETID", "CAP_KILL", "CAP_NET_ADMIN", \
		"CAP_SETFCAP", "CAP_SETPCAP", "CAP_SETUID", "CAP_SYS_ADMIN", "CAP_SYS_CHROOT",    \
		"CAP_SYS_PTRACE"

#define ENTER_MAX_TMPFS 64

#endif
