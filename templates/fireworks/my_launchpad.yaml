# The MongoDB that holds the jobs in flight. Fill in at least host and name.
host:
port: 27017
name:  # of the database; it may be shared with other people's workflows
username:
password:  # in quotes; keep this file readable by you alone
uri_mode:  # true if host is a URI that holds the login
mongoclient_kwargs:  # such as {tls: true, tlsCAFile: /path/ca.pem}
authsource:  # the database that holds the user, if it is another
