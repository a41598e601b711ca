schema: schema.sql
events: events.jsonl
consumer:
  command: [java, -XX:TieredStopAtLevel=1, -cp, /usr/share/java/postgresql.jar, java/Consumer.java]
  env:
    JDBC_URL: "jdbc:postgresql://${PGHOST}:${PGPORT}/${PGDATABASE}?user=${PGUSER}&password=${PGPASSWORD}"
  http:
    headers: {Event-Id: "${EVENT_ID}"}
