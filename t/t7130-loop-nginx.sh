#!/bin/sh
# Stock nginx under load, through a reload and a binary upgrade.
# shellcheck disable=SC2034,SC2046,SC2086,SC2154
. "$(dirname "$0")/test-lib.sh"
. "$TOP/t/loop-lib.sh"
QUICKLY=$AMPLY

test_lazy_prereq NGINX 'nginx is not installed' 'command -v nginx'

# Each request is some work, so that the workers are busier than their client.
cat >nginx.conf <<END
daemon off;
worker_processes 2;
pid $PWD/nginx.pid;
error_log $PWD/error.log warn;
events {}
http {
	access_log off;
	client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
	uwsgi_temp_path temp; scgi_temp_path temp;
	server {
		listen unix:$PWD/socket;
		$(yes 'set $path $uri;' | head -n 4000)
		location / { return 200 "hello \$path"; }
	}
}
END

# Each request has a connection of its own, as a worker that retires may close an idle one.  Many
# are open at once, or on a crowded machine nginx would do little but wait for the client.
cat >client <<'END'
use IO::Socket::UNIX;
my $requests = 0;
$SIG{TERM} = sub { print "$requests\n"; exit };
while (1) {
	my @sockets = map {
		my $socket = IO::Socket::UNIX->new(Peer => 'socket') or die "connect: $!";
		syswrite $socket, "GET /$_ HTTP/1.0\r\n\r\n" or die "write: $!";
		$socket
	} $requests .. $requests + 63;
	for my $socket (@sockets) {
		my $answer = do { local $/; <$socket> };
		$answer =~ m{^HTTP/1.1 200 .*hello /$requests$}s or die "request $requests got '$answer'";
		$requests++;
	}
}
END

# A daemon would get a scheduling group of its own, and starve other tests.  But nginx must lose its
# first parent, or it refuses an upgrade.
start_nginx() (
	"$PWD/nginx" -p "$PWD" -c nginx.conf -e error.log &
	wait_until test -s nginx.pid
)

end_nginx() {
	for file in nginx.pid nginx.pid.oldbin; do
		[ ! -s "$file" ] || kill "$(cat "$file")"
	done
}

has_new_workers() {
	workers=$(children_of "$(cat nginx.pid)") && [ "$(echo "$workers" | wc -w)" -eq 2 ] &&
		! echo " $workers" | grep -q " ${old_workers%% *} "
}

test_expect_success ATTACH,BOLT,NGINX 'nginx is followed through a reload and an upgrade' '
	cp "$(command -v nginx)" nginx &&
	test_when_finished end_nginx &&
	start_nginx &&
	master=$(cat nginx.pid) &&
	spawn perl client >requests &&
	client=$spawned &&
	start_loop_on --exe nginx --dir nginx-loop --duration 2 --interval 1 --drift 1 &&
	wait_until has_rounds 1 "nginx: .*swapped.* 3 of 3" &&
	is_swapped $(family_of "$master") &&

	old_workers=$(children_of "$master") &&
	kill -HUP "$master" &&
	wait_until has_new_workers &&
	wait_until is_swapped $workers &&

	old_workers=$workers &&
	cp "$(command -v nginx)" nginx.new &&
	mv nginx.new nginx &&
	kill -USR2 "$master" &&
	wait_until test -s nginx.pid.oldbin -a -s nginx.pid &&
	wait_until has_new_workers &&
	kill -QUIT "$master" &&
	wait_until is_swapped $(cat nginx.pid) $workers &&
	wait_until test ! -e nginx.pid.oldbin &&
	so_far=$(rounds_matching "nginx: .*drift") &&
	wait_until has_rounds $((so_far + 1)) "nginx: .*drift" &&

	kill "$client" &&
	wait "$client" &&
	test_number "$(cat requests)" ">" 1000 &&
	test_grep ! failed rounds &&
	test_grep ! "\[(warn|error|crit|alert|emerg)\]" error.log
'

test_done
