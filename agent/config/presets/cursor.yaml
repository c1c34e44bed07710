profiles:
  default:
    # Where Cursor logs in, reaches its model, and goes by itself at each start.
    egress: ['**.cursor.sh', cursor.com]
